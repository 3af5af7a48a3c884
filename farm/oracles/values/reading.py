"""The values of the runs of one environment: what the script itself printed, logged and wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from farm.model.cell import Lock
from farm.model.gaps import Gap
from farm.model.run import Outcome, Run
from farm.model.text import without_decoration
from farm.oracles.values.authors import Authors
from farm.oracles.values.clock import RunText, without_the_present
from farm.oracles.values.files import files_in
from farm.oracles.values.names import without_names
from farm.oracles.values.numbers import Array
from farm.oracles.values.printed import Commas, PrintedLine, lines_of
from farm.oracles.values.spelling import Spelling, respelled, without_farms_paths

STREAMS = ("stdout", "stderr")
CUT = "[farm cut]"  # the line that stands for what the supervisor left out, and the broken lines around it
_CUT = re.compile(r"(?m)^.*\n\[farm cut .*\n.*")
_PRINTS_THOUSANDS = re.compile(
    r"""[:"'][<>^+ ]?\d*(?:,(?:\.\d+[fg%]|[dfg])[}"']|,\}|n\})|thousands|grouping"""
)
_PRINTS_FIELDS = re.compile(r"""csv|["'],["']|\},\{|[dfgs],%""")
_Content = TypeVar("_Content")
_WAS_CUT = "The middle of {} was cut, and not compared. Raise --output, or print less."
_WAS_SHORTENED = (
    "In {}, `...` hides a part of an array, which was not compared."
    " Print it with `.tolist()` or `.to_string()`, or save it with `np.save`."
)


@dataclass(frozen=True)
class Values:
    """All the values of one run."""

    printed: dict[str, list[PrintedLine]]  # by stream or text file. A stream with nothing in it is left out
    arrays: dict[str, Array] = field(default_factory=dict)
    binary: dict[str, bytes] = field(default_factory=dict)
    unread: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # as in `Files`
    gaps: tuple[Gap, ...] = ()
    logs: tuple[str, ...] = ()  # the lines of the libraries
    spellings: tuple[Spelling, ...] = ()
    code: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)  # for Python and for each package
    started: float = 0
    seconds: float = 0
    others: tuple["Values", ...] = ()  # the other runs of the environment, which show what varies

    @property
    def names(self) -> list[str]:
        """The names of its streams, files and arrays."""
        return [*self.printed, *self.arrays, *self.binary, *self.unread]

    @property
    def is_empty(self) -> bool:
        return not (self.names or self.gaps)

    def timed(self, text: str, heading: str = "") -> RunText:
        return RunText(text, self.started, self.seconds, heading)

    def in_each_run(self, name: str, index: int) -> list[RunText]:
        """A line of this run, and then the same line of each other run that has as many lines."""
        size = len(self.printed[name])
        alike = (run for run in (self, *self.others) if len(run.printed.get(name, ())) == size)
        return [run.timed(run.printed[name][index].text, run.printed[name][0].text) for run in alike]


def read_runs(runs: Sequence[Run], code: str, lock: Lock | None = None) -> list[Values]:
    """Reads the runs of one environment, which must come with their output."""
    versions = {file.name: file.version for file in lock.files} if lock else {}
    every = []
    for run in runs:
        subject = run.outcome.subject
        # An own build may state another version than its wheel has.
        stated = {f"{subject.module} ": subject.version} if subject and subject.version else {}
        started = datetime.fromisoformat(run.started).timestamp()
        every.append(replace(values_of(run.outcome, code, started), versions=versions | stated))
    every = _with_steady_file_names(every, code)
    _mask_varying_names(every, code)
    return [replace(each, others=(*every[:place], *every[place + 1 :])) for place, each in enumerate(every)]


def values_of(outcome: Outcome, code: str, started: float = 0) -> Values:
    """The values of one run alone. Only `read_runs` can leave out what varies between runs."""
    authors, files = Authors(outcome.saved, code), files_in(outcome.saved)
    texts = {"stdout": without_decoration(outcome.stdout), "stderr": without_decoration(outcome.stderr)}
    texts |= {f"./{name}" if name in STREAMS else name: text for name, text in files.texts.items()}
    printed, logs, spellings = {}, [], []
    gaps = [Gap("unread_file", f"No file was compared: {outcome.unsaved}.")] if outcome.unsaved else []
    for name, whole in texts.items():
        own = []
        for part in _CUT.split(whole, 1) if name in STREAMS and outcome.dropped else [whole]:
            text, of_libraries = authors.split(name, part)
            text, spelled = respelled(text)
            own.append(without_farms_paths(text))
            logs += of_libraries
            spellings += spelled
        if len(own) > 1:
            gaps.append(Gap("output", _WAS_CUT.format(name)))
        text = f"\n{CUT}\n".join(own)
        if text.strip() or not (name in STREAMS or name in authors.log_files):
            printed[name] = lines_of(text, _commas(name, code), keeps_empty=name not in STREAMS)
        if any(line.is_shortened for line in printed.get(name, ())):
            gaps.append(Gap("shortened", _WAS_SHORTENED.format(name)))
    return Values(
        printed,
        files.arrays,
        files.binary,
        files.unread,
        tuple(gaps),
        tuple(line.strip() for line in logs if line.strip()),
        tuple(spellings),
        code,
        started=started,
        seconds=outcome.wall_s or 0,
    )


def _commas(name: str, code: str) -> Commas:
    has_thousands = bool(_PRINTS_THOUSANDS.search(code))
    if re.search(r"\.csv\b", name):
        return "table"
    if has_thousands == bool(_PRINTS_FIELDS.search(code)):
        return "unknown"
    return "thousands" if has_thousands else "fields"


def _mask_varying_names(runs: list[Values], code: str) -> None:
    """It changes the lines of the runs in place."""
    for name in runs[0].printed:
        sources = [run.printed.get(name, []) for run in runs]
        if len({len(lines) for lines in sources}) > 1:
            continue
        for index, alike in enumerate(zip(*sources, strict=True)):
            for lines, text in zip(sources, without_names([line.text for line in alike], code), strict=True):
                lines[index] = lines[index].with_text(text)


def _with_steady_file_names(runs: list[Values], code: str) -> list[Values]:
    listed = ["\0".join(without_the_present(run.timed(name)) for name in run.names) for run in runs]
    steady = (names.split("\0") for names in without_names(listed, code, are_paths=True))
    return [with_names(run, dict(zip(run.names, next(steady), strict=False))) for run in runs]


def with_names(values: Values, names: Mapping[str, str]) -> Values:
    """Files that get the same name are numbered in the order of their content."""

    def renamed(sources: dict[str, _Content]) -> dict[str, _Content]:
        result = {name: item for name, item in sources.items() if names.get(name, name) == name}
        changed = [(names[name], item) for name, item in sources.items() if name not in result]
        for name, item in sorted(changed, key=lambda pair: (pair[0], repr(pair[1]))):
            result[f"{name} ({len(result)})" if name in result else name] = item
        return result

    return replace(
        values,
        printed=renamed(values.printed),
        arrays=renamed(values.arrays),
        binary=renamed(values.binary),
        unread=renamed(values.unread),
        others=tuple(with_names(each, names) for each in values.others),
    )
