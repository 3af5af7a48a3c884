"""Leaves out of two lines the times that come from the clock. A steady date or duration is a value."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from farm.oracles.values.timed_prints import timed_prints

_DAY = 86400
_SANDBOX_START = 30  # seconds that may pass between the start of a run and the start of its script
_FRACTION = r"(?:\.\d+|,\d{3}(?![\d.]))?"
_DATE = r"(?P<date>(?:19|20)\d\d[-/]\d\d[-/]\d\d|(?:19|20)\d{6}(?=[T_-]?\d{6}(?!\d)|[T_-]\d{4}(?!\d)))"
_HOUR = rf"\d\d[:-]\d\d(?:[:-]\d\d{_FRACTION})?|\d{{4}}(?:\d\d(?:[._]?\d{{6}})?)?"
_MOMENT = rf"{_DATE}(?:[T _@-]?(?P<hour>{_HOUR}))?"
_UNITS = {"ns": 1e-9, "nano": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "micro": 1e-6, "ms": 1e-3}
_UNITS |= {"milli": 1e-3, "min": 60, "s": 1}
_UNIT = r"(?:[mnuµμ]?s(?:ecs?)?|(?:milli|micro|nano)?seconds?|millis|min(?:ute)?s?)"
_GROUPED = rf"\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?(?= ?(?:{_UNIT}|[A-Za-z]*/s|[A-Za-z]*/sec)\b)"
_FIGURE = re.compile(
    rf"(?<!\d)(?:(?:{_MOMENT}|(?P<time>\d\d?:\d\d(?::\d\d{_FRACTION})?))(?!\d)"
    rf"|(?P<number>{_GROUPED}|\d+(?:\.\d+)?(?:e[-+]\d+)?)(?: ?(?P<unit>{_UNIT})\b)?)"
)
_AS_A_CALL = re.compile(r"(?<=datetime\()\d{4}(?:, \d+){4,6}|(?<=struct_time\()tm_year=[^)]*")
_MEASURED = re.compile(
    r"(?i)(?<![a-z])(?:took|elapsed|taken|run ?time"
    r"|(?:wall|cpu|fit|score|train|training|total|execution)[ _]time"
    r"|(?:done|finished|completed|ran|passed|tests?) in)(?![a-z])"
)
_ABOUT_TIME = re.compile(r"(?i)(?<![a-z])(?:times?|wall|duration|latency|seconds|secs?|ms)(?![a-z])")
_UNIT_IN_A_LABEL = re.compile(rf"(?<![a-z]){_UNIT}(?<!min)(?![a-z])")
_RATE = re.compile(r" ?[A-Za-z]*(?:/s|/sec| per second)\b")
_DRAWS_NUMBERS = re.compile(r"random|\brandn?\b")
_READS_A_CLOCK = re.compile(r"\b(?:time|now|utcnow|today|strftime|[a-z]+time)\(|asctime")
_LABEL_WORD = re.compile(r"(?<![^\s\"'{])[A-Za-z_]+(?![^\s\"':=])")
_LONGEST_ROW = 2000  # characters of a table's row
_LABEL = 40  # characters before a number
_Meaning = Literal["time", "doubtful", "value"]  # "doubtful" is left out, but it could be a result


@dataclass(frozen=True)
class RunText:
    """A line of one run, and when that run took place."""

    text: str
    started: float  # seconds since 1970
    seconds: float
    heading: str = ""  # the first line of the output, which may name the columns of a table

    @property
    def window(self) -> tuple[float, float]:
        """The first and the last time that the script can have read from the clock."""
        return self.started - 1, self.started + self.seconds + _SANDBOX_START


# A number, a date or a time at one place in a line, as each run of an environment printed it.
_Figures = Sequence[tuple[re.Match[str], RunText]]


def without_times(before: Sequence[RunText], after: Sequence[RunText], code: str) -> tuple[str, str, str]:
    """The first line of each side, and the label of a number that was left out but could be a result.

    The other lines of a side are the same line in the other runs of its environment.
    """
    old, new = _figures(before), _figures(after)
    if len(old) != len(new):
        return before[0].text, after[0].text, ""
    old_times, new_times, doubtful = [], [], ""
    for ours, theirs in zip(old, new, strict=True):
        (match, line), (other, _) = ours[0], theirs[0]
        meaning = "value" if match[0] == other[0] else _meaning(ours, theirs, code)
        if meaning != "value":
            old_times.append(match)
            new_times.append(other)
        if meaning == "doubtful" and not doubtful:
            doubtful = " ".join([*_LABEL_WORD.findall(_label(match, line))[-2:], "…"])
    if not old_times:
        return before[0].text, after[0].text, ""
    return _masked(old_times[0].string, old_times), _masked(new_times[0].string, new_times), doubtful


def without_the_present(line: RunText) -> str:
    """For text that has no partner in other runs, as a file's name: the times within the run are left out."""
    times = (match for match in _FIGURE.finditer(line.text) if match["hour"] or not match["date"])
    return _masked(line.text, [match for match in times if _follows_the_clock([(match, line)])])


def depends_on_the_day(code: str, output: str, day: str) -> bool:
    """Whether a run of this day, as in `2024-05-01`, might give other output on another day."""
    return bool(_READS_A_CLOCK.search(code) or re.search(rf"(?<![\d.]){day[:4]}(?:\d{{4}})?(?!\d)", output))


def _as_iso(match: re.Match[str]) -> str:
    numbers = re.findall(r"\d+", match[0].partition("tm_wday")[0])
    return "{}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}.{:0>6}".format(*numbers, "0", "0")


def _figures(lines: Sequence[RunText]) -> list[_Figures]:
    """A run that has another number of figures than the first one is left out."""
    lines = [replace(each, text=_AS_A_CALL.sub(_as_iso, each.text)) for each in lines]
    found = [[(match, each) for match in _FIGURE.finditer(each.text)] for each in lines]
    return list(zip(*(each for each in found if len(each) == len(found[0])), strict=True))


def _masked(text: str, matches: Sequence[re.Match[str]]) -> str:
    starts, ends = [*(each.start() for each in matches), len(text)], [0, *(each.end() for each in matches)]
    return "<time>".join(text[end:start] for end, start in zip(ends, starts, strict=True))


def _meaning(old: _Figures, new: _Figures, code: str) -> _Meaning:
    varies = any(len({match[0] for match, _ in side}) > 1 for side in (old, new))
    both = [*old, *new]
    if _follows_the_clock(both, may_be_shifted=varies):
        return "time"
    match, line = old[0]
    if match["date"]:
        return "value"
    printed = timed_prints(code).at(line.text, match.start())
    if printed == "labelled" or (varies and _RATE.match(line.text, match.end())):
        return "time"
    label = _label(match, line)
    has_unit = bool(match["unit"] or match["time"])
    is_measured = printed == "bare" or bool(_MEASURED.search(label))
    if not (is_measured or (varies and (printed or has_unit or _ABOUT_TIME.search(label)))):
        return "value"
    if any(_seconds(each, label) > run.seconds for each, run in both):  # too long to have been measured
        if not (is_measured and varies):
            return "value"
        return "time" if printed == "bare" else "doubtful"
    if is_measured:
        return "time" if varies or (printed and _ABOUT_TIME.search(label)) else "doubtful"
    is_clear = has_unit and re.search(r"(?i)time|duration|\bin\b", label) and not _DRAWS_NUMBERS.search(code)
    return "time" if is_clear else "doubtful"


def _label(match: re.Match[str], line: RunText) -> str:
    """The words between the number and the one before it, or else the heading of its column."""
    before = line.text[max(0, match.start() - _LABEL) : match.start()]
    label = re.split(r"[,;]|(?<!\w)\d", before)[-1]
    if re.search(r"[^\W\d]", label) or len(line.text) > _LONGEST_ROW:
        return label
    if not 0 < line.text.count(",") == line.heading.count(","):
        return label
    return line.heading.split(",")[line.text.count(",", 0, match.start())]


def _seconds(match: re.Match[str], label: str) -> float:
    if match["date"]:
        return math.inf
    if match["time"]:
        parts = reversed(match["time"].replace(",", ".").split(":"))
        return sum(float(part) * 60.0**place for place, part in enumerate(parts))
    unit = match["unit"] or next(iter(_UNIT_IN_A_LABEL.findall(label.lower())), "s")
    size = next(size for start, size in _UNITS.items() if unit.startswith(start))
    return float(match["number"].replace(",", "")) * size


def _follows_the_clock(figures: _Figures, *, may_be_shifted: bool = False) -> bool:
    """Whether each shows the time of its run. With `may_be_shifted`, they may all add one amount to it."""
    if len({(bool(match["date"]), re.sub(r"[\d.,]", "", match[0])) for match, _ in figures}) > 1:
        return False
    least, most, shift = -math.inf, math.inf, 0.0  # by how much they are ahead of the clock
    for match, line in figures:
        if not (moment := _moment(match, line.started)):
            return False
        shown, step = moment
        if match["time"]:  # it has no date, so take the nearest day
            shown += round((line.started + shift - shown) / _DAY) * _DAY
            shift = shown - line.started
        first, last = line.window
        least, most = max(least, shown - last // step * step), min(most, shown - first // step * step)
    return least <= most if may_be_shifted else least <= 0 <= most


def _moment(match: re.Match[str], near: float) -> tuple[float, int] | None:
    """The seconds since 1970, or since midnight, and how precise that is: 60 if it shows only minutes."""
    if match["time"]:
        hours, minutes, *seconds = map(int, re.findall(r"\d+", match["time"])[:3])
        return hours * 3600 + minutes * 60 + sum(seconds), 1 if seconds else 60
    if match["date"]:
        digits = re.sub(r"\D", "", match[0])[:14]
        with suppress(ValueError):
            moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]:0<6}Z")
            return moment.timestamp(), {8: _DAY, 12: 60}.get(len(digits), 1)
        return None
    moments = (float(match["number"].replace(",", "")) / 1000**power for power in range(4))
    return next(((each, 1) for each in moments if near and abs(each - near) < 400 * _DAY), None)
