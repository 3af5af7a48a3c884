"""From the supervisor's record of a run to its outcome."""

import re
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

from farm.model.errors import HostError, Reason
from farm.model.installation import PREFIX, Installation
from farm.model.run import MAX_KEPT, MAX_SAVED_FILES, Library, Outcome
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.units import format_size
from farm.model.versions import same_release
from farm.oracles.needs import unmet_need
from farm.oracles.signatures import normalise, signature_of, signatures_in, signatures_of
from farm.sandbox.benchmarks import with_benchmarks
from farm.sandbox.gpus import SMALLEST_CONTEXT
from farm.sandbox.hook_reports import HookReports
from farm.sandbox.interface import Channel, Sandbox
from farm.sandbox.suite_reports import with_tests
from farm.sandbox.told import Told, read_told
from farm.subjects.subject import Subject

MOST_NOTES = 6
_LONG_ENOUGH = 30  # seconds, in which any steady growth shows
_CUDA_LIBRARY = re.compile(
    r"lib(cuda(?=\.)|cudart|cudnn|cublas|cufft|curand|cusolver|cusparse(?!Lt)|cupti|nccl|nvrtc|nvJitLink|nvshmem"
    r"|nvinfer)[\w-]*\.so[.\d]*"
)
_UNKEPT = {
    "link": "{} is a link, so farm cannot keep the script's files",
    "unreadable": "{} cannot be read, so farm cannot keep the script's files",
    "size": f"with {{}}, the script's files are over {format_size(MAX_KEPT)} or {MAX_SAVED_FILES} files,"
    " which is more than farm keeps",
}


@dataclass(frozen=True)
class Collected:
    """What a collector in `guest/files.py` found: files, or a problem and the file that has it."""

    files: dict[str, bytes] = field(default_factory=dict)
    problem: str = ""
    name: str = ""


@dataclass
class Record:
    """What the supervisor sends back for one run."""

    outcome: Outcome  # the part that can be seen from outside the script
    told: str = ""  # by the hooks inside the script, or by the script itself
    loaded: tuple[str, ...] = ()  # each library's real path and, on a second line, the path that was opened
    saved: Collected = Collected()
    written: Collected = Collected()
    tests: Collected = Collected()
    host_out_of_memory: bool = False
    found_no_gpu: bool = False  # the script did not run, and `outcome` is that of the look for the GPU
    is_last: bool = True  # whether the sandbox cannot fork another run
    error: str | None = None


def outcome_in(
    record: Record,
    sandbox: Sandbox,
    channel: Channel,
    scenario: Scenario,
    subject: Subject,
    release: str | None,
) -> Outcome:
    told = read_told(record.told)
    outcome = HookReports(told, scenario, f"{channel.scratch}/work").complete(record.outcome)
    outcome = _with_files(_with_trend(outcome), record.saved, record.written)
    if scenario.has_benchmarks and not record.found_no_gpu:
        outcome = with_benchmarks(outcome, told, scenario, sandbox.limits)
    elif scenario.project and not record.found_no_gpu:
        outcome = with_tests(outcome, b"".join(record.tests.files.values()), scenario.project)
    was_killed = outcome.signal == signal.SIGKILL and not source_of(scenario.code).sends_kill_signals
    child_was_killed = signal.SIGKILL in [each.signal for each in told.failure] + [
        each.signal for each in told.benchmark
    ]
    if not outcome.limit and (was_killed or (child_was_killed and record.host_out_of_memory)):
        raise HostError(
            "the run was killed from outside, most likely because the host ran out of memory:"
            " lower --jobs or --memory, and run the command again"
        )
    if record.found_no_gpu:
        skip = f"the driver finds no GPU inside the sandbox ({why_it_failed(outcome)})"
        return Outcome(stdout=outcome.stdout, stderr=outcome.stderr, gpu=sandbox.gpu, skip=skip)

    loaded = (line.replace(channel.prefix, PREFIX) for line in record.loaded)
    outcome = replace(
        outcome,
        libraries=_cuda_libraries(loaded, sandbox.installation),
        gpu=sandbox.gpu,
        seed=scenario.seed,
        notes=(*sandbox.installation.notes, *outcome.notes),
    )
    outcome = _checked(outcome, scenario, subject, release)
    return _with_gpu_use(outcome, told) if sandbox.gpu else outcome


def _with_trend(outcome: Outcome) -> Outcome:
    growth = outcome.growth
    if not growth or growth.trend != "unclear" or outcome.idle:
        return outcome
    longer = f"repeat the script's step in a loop for {_LONG_ENOUGH} s"
    remedy = "raise --timeout" if growth.was_stopped else longer
    seen = f" (it changed by {growth})" if growth.bytes_per_s else ""
    why = f"the run was too short to tell whether memory keeps growing{seen}: {remedy}"
    if growth.seconds >= _LONG_ENOUGH and not growth.was_stopped:
        why = f"memory neither stayed level nor grew steadily{seen}: try again on an idle machine"
    return replace(outcome, idle=why, skip_reason=Reason.TOO_SHORT)


def _with_files(outcome: Outcome, saved: Collected, written: Collected) -> Outcome:
    if saved.problem:
        outcome = replace(outcome, unsaved=f"{saved.name} is a link, or cannot be read")
    if written.problem:
        outcome = replace(outcome, notes=(_UNKEPT[written.problem].format(written.name), *outcome.notes))
    return replace(outcome, saved=saved.files, written=written.files)


def _checked(outcome: Outcome, scenario: Scenario, subject: Subject, release: str | None) -> Outcome:
    """Say so if the script lacked something, or did not run on the release that was asked for."""
    output = f"{outcome.stdout[-5000:]}\n{outcome.stderr[-5000:]}"
    needs = (unmet_need(each, output, scenario, subject) for each in signatures_of(outcome))
    need = None if scenario.project else next(filter(None, needs), None)
    notes = [*outcome.notes, *filter(None, [need])]
    if outcome.subject_unused and not outcome.libraries:  # a script may test only the CUDA libraries
        notes.append(subject.unused_note)
    for failure in outcome.failures:
        if not failure.counts and failure.origin != "main":
            notes.append(
                f"not counted as the script's failure: {signatures_in(failure, outcome)[0].with_origin}"
            )

    skip, loaded = outcome.skip, outcome.subject
    if loaded and loaded.local:
        skip = f"the script imported {loaded.module} from its own folder: rename that file or folder"
    elif loaded and loaded.version and release and not same_release(loaded.version, release):
        mismatch = f"the script imported {loaded.module} {loaded.version}, although {release} is installed"
        skip = mismatch if subject.states_its_version else skip
        notes.append(mismatch)
    return replace(outcome, unmet_need=need, notes=tuple(dict.fromkeys(notes))[:MOST_NOTES], skip=skip)


def _cuda_libraries(loaded: Iterable[str], installation: Installation) -> tuple[Library, ...]:
    found = set()
    for item in loaded:
        real, _, opened = item.partition("\n")
        if named := _CUDA_LIBRARY.fullmatch(basename(opened)):
            origin, version = installation.origins.get(real) or (f"system ({dirname(real)})", _version(real))
            family = "driver" if named[1] == "cuda" else named[1].lower()
            found.add(Library(named[0], family, version, origin, behind=real.startswith(f"{PREFIX}/behind")))
    return tuple(sorted(found, key=lambda library: (library.name, library.origin)))


def _version(path: str) -> str | None:
    """The version in a name like libcudnn.so.9.22.0. A soname alone, like libcudnn.so.9, has none."""
    found = re.search(r"\.so\.(\d+(?:\.\d+)+)$", path)
    return found[1] if found else None


def _with_gpu_use(outcome: Outcome, told: Told) -> Outcome:
    """A process that crashes or skips its exit handlers cannot tell. The GPU's memory then shows the use.

    That figure is for the whole GPU, with the desktop. So it does not count if every process could tell.
    """
    has_own_program = any(child.started_at and not child.is_python for child in told.child)
    all_told = told.gpu_watched and set(told.gpu_watched) <= set(told.gpu_unused) and not has_own_program
    has_driver = any(library.family == "driver" for library in outcome.libraries)
    took_memory = has_driver and not all_told and (outcome.peak_gpu_bytes or 0) >= SMALLEST_CONTEXT
    notes = outcome.notes
    if told.gpu_chosen:
        chosen = told.gpu_chosen[0][:50]
        notes += (f"the script asked for GPU {chosen}, and got the one that farm reserved for it",)
    if told.gpu_used or (took_memory and not told.gpu_hidden):
        return replace(outcome, notes=notes)
    if told.gpu_hidden:
        idle = "the script hid the GPU with CUDA_VISIBLE_DEVICES, so it ran on the CPU"
    elif has_driver:
        idle = "the script loaded the GPU's driver but never used the GPU, so it ran on the CPU"
    else:
        idle = "the script never loaded the GPU's driver, so it ran on the CPU"
    if signature_of(outcome):
        notes += ("the script was not seen to use the GPU before it failed",)
    return replace(outcome, notes=notes, idle=idle)


def why_it_failed(outcome: Outcome) -> str:
    """The most useful words on why a run that was to try the GPU failed."""
    signature = signature_of(outcome)
    hints = [line for line in outcome.stderr.splitlines() if "dlerror" in line or "cuInit" in line]
    hints = [line for line in hints if "libnvinfer" not in line]  # TensorRT is optional
    logged = normalise(hints[-1]) if hints else signature.text if signature else None
    return outcome.skip or logged or outcome.idle or "no reason was logged"
