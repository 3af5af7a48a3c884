"""The objects that `--json` prints and the Python functions return. A key may be added, but never removed."""

from dataclasses import asdict, is_dataclass
from typing import Any, NotRequired, TypedDict, TypeVar, cast, get_args, is_typeddict

_Declared = TypeVar("_Declared")

CellJson = TypedDict(  # written as a call because `with` is a reserved word
    "CellJson",
    {
        "tensorflow": str | None,
        "python": str | None,
        "cuda": str | None,
        "cudnn": str | None,
        "with": dict[str, str],
        "as_of": str | None,
        "package": str | None,  # null for all the dependencies of a project
        "version": str,
        "here": bool,
        "gpu_type": str | None,
    },
)


class GapJson(TypedDict):
    kind: str
    text: str


class RemedyJson(TypedDict):
    install: list[str]
    python: str | None
    installed: dict[str, str]
    day: str


class SignatureJson(TypedDict):
    kind: str
    text: str


class FailureJson(SignatureJson):
    origin: str
    test: str | None


class TestJson(TypedDict):
    id: str
    outcome: str
    seconds: float
    reason: str | None


class DeprecationJson(TypedDict):
    category: str
    message: str
    package: str
    where: str


class OnsetJson(TypedDict):
    version: str
    not_on: str | None
    is_first: bool


class DeprecationHistoryJson(DeprecationJson):
    scenario: str
    axis: str
    warns: OnsetJson
    last_warns: str
    fails: OnsetJson | None
    error: str | None
    is_new: bool


class RunJson(TypedDict):
    id: str
    scenario: str
    lock: str | None
    device: str
    verdict: str
    reason: str
    cell: CellJson
    signature: SignatureJson | None
    failures: list[FailureJson]
    imported: dict[str, str | None] | None
    subject_unused: bool
    exit_code: int | None
    signal: int | None
    wall_s: float | None
    cpu_s: float | None
    peak_rss_bytes: int | None
    metrics: dict[str, float]
    reused: NotRequired[bool]  # only `farm export` leaves it out
    forked: bool
    runtime: str
    uncontained: list[str]
    gpu: dict[str, str] | None
    peak_gpu_bytes: int | None
    libraries: list[dict[str, str | bool | None]]
    tests: list[TestJson]  # empty unless it is a project
    deprecations: list[DeprecationJson]
    notes: list[str]
    gaps: list[GapJson]


class MatrixJson(TypedDict):
    schema: int
    runs: list[RunJson]
    differences: NotRequired[list[dict[str, Any]]]  # only with `here`
    baseline: NotRequired[list[dict[str, Any]]]  # only with --baseline
    installed: NotRequired[list[dict[str, Any]]]  # only for all the dependencies of a project
    deprecations: list[DeprecationHistoryJson]
    gaps: list[GapJson]


class CulpritJson(TypedDict):
    package: str
    good: str | None
    bad: str | None
    before: str | None
    after: str | None
    tied: bool


class BlameJson(TypedDict):
    schema: int
    conclusion: str
    culprits: list[CulpritJson]
    together: bool
    scenario: str
    symptom: str
    good: CellJson
    bad: CellJson
    left_out: list[str]
    executed: int
    notes: list[str]
    gaps: list[GapJson]
    remedy: RemedyJson | None
    no_remedy: str | None


class ChangedCodeJson(TypedDict):
    file: str
    name: str
    diff: str
    kind: str
    package: str
    history: str | None


class CommitJson(TypedDict):
    sha: str
    subject: str


class HotFunctionJson(TypedDict):
    name: str
    package: str
    file: str
    share: float
    margin: float
    is_native: bool
    spent: str
    caller: str


class PackageShareJson(TypedDict):
    package: str
    share: float


class ProfileJson(TypedDict):
    conclusion: str
    profiler: str
    functions: list[HotFunctionJson]
    packages: list[PackageShareJson]
    samples: int
    reason: str
    skips_setup: bool


class ExplainJson(TypedDict):
    schema: int
    conclusion: str
    package: str | None
    functions: list[ChangedCodeJson]
    commits: list[CommitJson]
    commit_verified: bool
    touched_by: list[CommitJson]
    needed: list[ChangedCodeJson]
    breaks_good: bool | None
    profile: ProfileJson | None
    op: str | None
    source: str | None
    history: str | None
    scenario: str
    symptom: str
    good: CellJson
    bad: CellJson
    good_version: str | None
    bad_version: str | None
    executed: int
    notes: list[str]
    gaps: list[GapJson]


class ShrinkJson(TypedDict):
    schema: int
    out: str
    lines_before: int
    lines_after: int
    executed: int
    scenario: str
    symptom: str
    cell: CellJson
    good: CellJson | None
    notes: list[str]
    gaps: list[GapJson]


class PointJson(TypedDict):
    version: str
    verdict: str
    line: str
    order: int
    reason: str
    signature: SignatureJson | None
    runs: list[str]
    failures: int
    values: list[float]
    estimate: float | None
    interval: list[float] | None
    level: float | None


class FailingTestsJson(TypedDict):
    error: str
    tests: list[str]
    places: list[str]
    is_another_cause: bool
    blame: BlameJson | None
    explain: ExplainJson | None


class BadReleaseJson(TypedDict):
    package: str
    before: str
    after: str | None
    released: str | None
    required_by: list[str]
    untested: list[str]
    comes_with: list[str]


class BreakJson(TypedDict):
    releases: list[BadReleaseJson]
    errors: list[FailingTestsJson]
    beside: list[str]


class SinceJson(TypedDict):
    day: str
    breaks: list[BreakJson]
    failing_today: list[FailingTestsJson]
    failing_then: list[FailingTestsJson]
    flaky: list[str]


class BlameSinceJson(BlameJson):
    since: SinceJson


class SuiteJson(TypedDict):
    tests: int
    whole: list[str]
    always_failing: list[FailingTestsJson]
    flaky: list[str]
    dependent: list[str]
    specifier: str | None
    declared: str | None
    install: list[str]


class TransitionJson(TypedDict):
    line: str
    before: str
    after: str
    change: str
    untestable: list[str]
    confounders: list[str]
    ratio: float | None
    interval: list[float] | None
    confidence: float | None
    compare: str | None
    approximate: bool
    reproduce: list[str] | None
    blame: BlameJson | None
    notes: list[str]
    untried: list[str]
    explain: ExplainJson | None
    reasons: list[FailingTestsJson]


class VersionValuesJson(TypedDict):
    version: str
    state: str
    group: int | None
    reason: str
    max_abs: float | None
    max_rel: float | None
    runs: list[str]


class ValueChangeJson(TypedDict):
    before: str
    after: str
    name: str
    max_abs: float | None
    max_rel: float | None
    measured_from: str
    numbers: int
    text: bool
    before_shows: str
    after_shows: str


class CompareJson(TypedDict):
    schema: int
    scenario: str
    conclusion: str
    groups: list[dict[str, list[str]]]
    unstable: list[str]
    differences: list[ValueChangeJson]
    package: str
    axis: str | None
    reference: str | None
    rtol: float
    atol: float
    seed: int | None
    versions: list[VersionValuesJson]
    executed: int
    notes: list[str]
    gaps: list[GapJson]


class FindingJson(TypedDict):
    schema: int
    scenario: str
    axis: str
    device: str
    symptom: str
    tested: list[str]
    executed: int
    conclusion: str
    transitions: list[TransitionJson]
    package: str
    cell: CellJson | None
    symptom_origin: str
    metric: str | None
    points: list[PointJson]
    inferred: dict[str, str]
    subject_unused: bool
    ruled_out: dict[str, Any] | None
    values: CompareJson | None
    numbers_differ: bool
    subjects: dict[str, str] | None
    suite: SuiteJson | None
    deprecations: list[DeprecationHistoryJson]
    notes: list[str]
    gaps: list[GapJson]
    remedy: RemedyJson | None
    no_remedy: str | None


class ReadingJson(TypedDict):
    writer: str
    reader: str
    state: str
    reason: str
    run: str
    max_abs: float | None
    max_rel: float | None


class ExchangeJson(TypedDict):
    schema: int
    scenario: str
    package: str
    conclusion: str
    versions: list[str]
    readings: list[ReadingJson]
    rtol: float
    atol: float
    executed: int
    notes: list[str]
    gaps: list[GapJson]


class TriedReleaseJson(TypedDict):
    version: str
    state: str
    python: str | None
    reason: str
    tests: list[str]
    needs: str | None
    installed: dict[str, str]


class BoundJson(TypedDict):
    package: str
    declared: str
    specifier: str
    lowest: str | None
    highest: str | None
    problems: list[str]
    lines: list[str]
    releases: list[TriedReleaseJson]
    inferred: list[str]


class TogetherJson(TypedDict):
    end: str
    passes: bool
    python: str | None
    versions: dict[str, str]
    reason: str


class BoundsJson(TypedDict):
    schema: int
    scenario: str
    verified: bool
    bounds: list[BoundJson]
    together: list[TogetherJson]
    executed: int
    command: str
    notes: list[str]
    gaps: list[GapJson]


class BenchmarkJson(TypedDict):
    name: str
    unit: str
    variant: str
    higher_is_better: bool
    values: dict[str, float | None]
    intervals: dict[str, list[float] | None]
    problems: dict[str, str]
    undecided: list[list[str]]


class BenchChangeJson(TypedDict):
    name: str
    change: str
    before: str
    after: str
    ratio: float | None
    interval: list[float] | None
    variant: str
    recovered_in: str | None
    is_drift: bool
    untestable: list[str]
    reason: str
    confounders: list[str]
    blame: BlameJson | None
    explain: ExplainJson | None
    notes: list[str]


class BenchJson(TypedDict):
    schema: int
    scenario: str
    package: str
    axis: str
    versions: list[str]
    conclusion: str
    benchmarks: list[BenchmarkJson]
    changes: list[BenchChangeJson]
    conditions: dict[str, Any]
    threshold: float
    executed: int
    command: str
    notes: list[str]
    gaps: list[GapJson]


class TriageJson(TypedDict):
    schema: int
    reports: list[dict[str, Any]]


def json_of(value: object, shape: type[_Declared], **given: object) -> _Declared:
    """Each key of `shape` that is not `given` gets the attribute of `value` with the same name."""
    found = {}
    for key, declared in shape.__annotations__.items():
        found[key] = _plain(given[key] if key in given else getattr(value, key), declared)
    return cast(_Declared, found)


def _plain(value: Any, declared: Any) -> Any:
    """A record needs a `to_json` only if some of its keys are not simply its attributes."""
    if isinstance(value, tuple | list):
        return [_plain(each, declared) for each in value]
    if hasattr(value, "to_json"):
        return value.to_json()
    if not is_dataclass(value) or isinstance(value, type):
        return value
    while get_args(declared):  # from `list[PointJson] | None` to `PointJson`
        declared = get_args(declared)[0]
    return json_of(value, declared) if is_typeddict(declared) else asdict(value)
