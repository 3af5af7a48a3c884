"""farm shrink: the smallest readable script with the same symptom."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from farm.config.settings import Settings
from farm.execution.runner import Runner, open_runner
from farm.execution.worker import Task
from farm.model.answers import ShrinkJson, json_of
from farm.model.cell import Cell
from farm.model.errors import InputError, Untestable
from farm.model.gaps import Gap, distinct
from farm.model.scenario import Scenario
from farm.model.source import called_name, find_all
from farm.model.units import count, listing
from farm.preparation.axes import fixed_cell, selector_flag
from farm.preparation.selection import one_version
from farm.scenario.files import syntax_error
from farm.scenario.header import header_lines
from farm.shrink.passing_release import passing_releases
from farm.shrink.reducer import Reducer
from farm.shrink.script import Script
from farm.shrink.trials import ShrinkTrials
from farm.store.database import Store
from farm.system.control import Control
from farm.system.own_files import OutFile

MOST_STATEMENTS = 2000
_USUAL_RUNS = 40


@dataclass(frozen=True)
class Shrunk:
    scenario: str
    out: str
    code: str
    lines_before: int
    executed: int
    symptom: str
    cell: Cell
    good: Cell | None
    notes: tuple[str, ...]
    gaps: tuple[Gap, ...] = ()

    @property
    def lines_after(self) -> int:
        return len(self.code.splitlines())

    def to_json(self) -> ShrinkJson:
        return json_of(self, ShrinkJson, schema=1)


def run_shrink(
    scenario: Scenario,
    settings: Settings,
    store: Store,
    control: Control,
    out: Path,
    *,
    good: str | None,
    force: bool,
) -> Shrunk:
    """`out` always holds the best script so far, from the moment that the symptom has shown."""
    script = _parsed(scenario)
    output = _Output(out, scenario, force)
    with open_runner(scenario, settings, store, control) as runner:
        bad_task = runner.task(cell := _one_cell(runner))
        other = good and cell.at(
            settings.package, one_version(runner.environments.catalog, settings.package, "--good", good)
        )
        if other == cell:
            raise InputError(
                f"--good {good} is the version that the script is shrunk on", "select one that fails"
            )
        good_task = runner.task(other) if other else None

        def keep(better: Script) -> None:
            if output.offer(better.code):
                control.progress.say(f"{out} now has {count(len(output.code.splitlines()), 'line')}.")

        trials = ShrinkTrials(runner, bad_task, good_task, script, keep)
        output.write(scenario.code)
        good_task = good_task or _find_good(runner, cell, trials, script)
        with control.progress.phase("shrinking", _USUAL_RUNS):
            has_own_check, failing = _has_own_check(trials, script), trials.failing
            careful = has_own_check and not good_task
            reduce = partial(Reducer, script, trials, has_own_check=has_own_check, careful=careful)
            is_forked = trials.start_forking(script)
            reduce().shrink()
            if is_forked and not trials.stop_forking(Script(ast.parse(output.code))):
                control.progress.say("A fresh run does not agree with the forked ones, so farm starts again.")
                output.write(scenario.code)
                trials.failing = failing
                reduce().shrink()
    return Shrunk(
        scenario.name,
        str(out),
        output.code,
        len(scenario.code.splitlines()),
        trials.executed,
        trials.signature.text,
        bad_task.image.lock.cell,
        good_task.image.lock.cell if good_task else None,
        tuple(_notes(scenario, out, trials, careful, has_good=good_task is not None)),
        distinct(trials.gaps, runner.gaps),
    )


def _parsed(scenario: Scenario) -> Script:
    if problem := syntax_error(scenario):
        raise InputError(f"{scenario.name} does not compile on the Python that runs farm ({problem})")
    if scenario.benchmarks:
        raise InputError(
            f"{scenario.name} is a benchmark, and shrink needs a failure", "assert a time limit in a script"
        )
    tree = ast.parse(scenario.code)
    if len(find_all(ast.stmt, tree)) > MOST_STATEMENTS:
        raise InputError(f"{scenario.name} has over {MOST_STATEMENTS:,} statements, the limit for shrink")
    return Script(tree)


def _one_cell(runner: Runner) -> Cell:
    """The version selected, else the one reported, else the newest."""
    settings = runner.environments.settings
    for axis, terms in settings.select.items():
        if (number := len(runner.environments.catalog.select(axis, terms))) > 1:
            flag = selector_flag(axis, settings.subject).rstrip(" =")
            raise InputError(
                f"{flag} names {number} versions, and shrink works on one", "give one that fails"
            )
    return fixed_cell(runner.environments, "")


def _find_good(runner: Runner, bad: Cell, trials: ShrinkTrials, script: Script) -> Task | None:
    """Without a release that passes, the bug can shrink to a plain mistake, such as `None.upper()`."""
    if trials.first.run.outcome.subject_unused:
        return None
    for cell in passing_releases(runner, bad):
        with suppress(Untestable):
            if trials.must_pass_on(task := runner.task(cell), script):
                return task
    return None


def _has_own_check(trials: ShrinkTrials, script: Script) -> bool:
    """Whether a plain mistake would give the same symptom, as it does with an assert or a loop."""
    signature, line = trials.signature, trials.first.judgement.line
    if signature.kind == "output":
        return bool(line and line in trials.first.run.outcome.stdout)
    last = script.nodes[trials.failing[-1]] if trials.failing else None
    is_check = isinstance(last, ast.Raise) or (
        isinstance(last, ast.Expr) and "assert" in called_name(last.value)
    )
    return (
        signature.kind not in ("exception", "crash")
        or is_check
        or signature.text.startswith("AssertionError")
    )


def _notes(
    scenario: Scenario, out: Path, trials: ShrinkTrials, careful: bool, *, has_good: bool
) -> Iterator[str]:
    if not has_good:
        yield (
            "farm found no release on which the script passes, so it could not check that the result still"
            " tells a working release from a broken one."
        )
    if careful:
        yield (
            "A plain mistake could give this symptom too, so farm removed only code that it does not depend"
            " on. To shrink further, add --good with a version that passes."
        )
    if trials.tries > 1:
        yield f"The symptom does not show in every run, so each script was tried {trials.tries} times."
    if scenario.files and out.resolve().parent != Path(scenario.path or "").resolve().parent:
        yield f"It may need these files beside it: {listing(list(scenario.files))}."


class _Output:
    """Writes the file in one step each time, and never over anything but what it wrote itself."""

    def __init__(self, path: Path, scenario: Scenario, force: bool) -> None:
        self.path, self.code = path, ""
        self._header = "".join(f"{line}\n" for line in header_lines(scenario.code))
        folder = Path(scenario.path).parent if scenario.path else None
        inputs = [Path(scenario.path or ""), *(folder / name for name in scenario.files)] if folder else []
        if path.is_dir():
            raise InputError(f"--out {path} is a folder", f"give a file, such as {path / 'small.py'}")
        if path.exists() and any(each.exists() and each.samefile(path) for each in inputs):
            raise InputError(f"--out {path} is the script itself, or one of its files", "give another file")
        if os.path.lexists(path) and not (force and path.is_file()):
            raise InputError(f"{path} exists", "pass --force to overwrite it, or give another --out")
        existing = next(each for each in path.absolute().parents if each.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"cannot write {path}", "give another --out")
        self._file = OutFile(path)

    def offer(self, body: str) -> bool:
        """A step on the way can be longer than the one before it."""
        code = self._header + body
        # The original's layout may be tighter than that of any trial.
        is_better = body.count("\n") <= Script(ast.parse(self.code)).code.count("\n")
        if is_better:
            self.write(code)
        return is_better

    def write(self, code: str) -> None:
        self._file.write(code)
        self.code = code
