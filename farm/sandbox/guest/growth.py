"""A part of the supervisor: it follows the script's resident memory, and finds the trend.

Memory is measured by its floor, the lowest value in a stretch of time, so that what is freed again
does not count. The time and the memory that imports take are left out.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Sample = tuple[float, int, int, int, int]

TIME, RESIDENT, RESERVED, ACTIVITY, TURNS = range(5)  # the fields of a sample
MIB = 1 << 20
PAGE = os.sysconf("SC_PAGE_SIZE")
SAMPLE_SECONDS = 0.05
# What is enough to be called growth: this many seconds and bytes, with a rise in each of this many parts.
# Long parts see past the garbage that Python collects only now and then.
IN_A_LOOP = ((3, 64 * MIB, 6), (10, 16 * MIB, 6), (20, 32 * MIB, 4), (30, 64 * MIB, 3))
AT_THE_LIMIT = ((0.5, 16 * MIB, 6),)
WITHOUT_A_LOOP = ((15, 512 * MIB, 6),)  # as in one long call of `fit`
SHORTEST = 2  # seconds of level memory
LEVEL = MIB // 16  # for each second
NOISE = MIB // 4


def last(samples: list[Sample], share: float) -> list[Sample]:
    start = samples[-1][TIME] * (1 - share)
    return [each for each in samples if each[TIME] >= start]


def duration(samples: list[Sample]) -> float:
    return samples[-1][TIME] - samples[0][TIME]


def split(samples: list[Sample], parts: int) -> list[list[Sample]]:
    """Split the samples into parts of equal time. Returns no parts if one of them would be empty."""
    found: list[list[Sample]] = [[] for _ in range(parts)]
    start, length = samples[0][TIME], duration(samples) / parts or 1
    for each in samples:
        found[min(int((each[TIME] - start) / length), parts - 1)].append(each)
    return found if all(found) else []


def floors(parts: list[list[Sample]], field: int) -> list[float]:
    return [min(each[field] for each in part) for part in parts]


def slope(samples: list[Sample], parts: int) -> float:
    lows = floors(split(samples, parts), RESIDENT)
    return (lows[-1] - lows[0]) / (duration(samples) * (parts - 1) / parts) if lows else 0


def is_looping(samples: list[Sample]) -> bool:
    parts = split(samples, 6)
    return len({part[-1][TURNS] for part in parts} - {samples[0][TURNS]}) >= 4


def grows(samples: list[Sample], seconds: float, size: int, count: int, may_fade: bool) -> bool:
    parts = split(samples, count)
    if not parts or duration(samples) < seconds:
        return False
    lows, reserved = floors(parts, RESIDENT), floors(parts, RESERVED)
    gain = lows[-1] - lows[0]
    steps = [after - before for before, after in zip(lows, lows[1:])]
    # A floor says nothing of the end of its own part, where a cache may have become full.
    peaks = [max(each[RESIDENT] for each in part) for part in parts[-2:]]
    last_floor = min(each[RESIDENT] for each in last(samples, 1 / 16))
    at_the_end = max(peaks[1] - peaks[0], 2 * (last_floor - lows[-1]))
    is_steady = min(*steps, at_the_end) >= gain / len(steps) / 4
    half = len(steps) // 2
    slows_down = sum(steps[-half:]) < 0.6 * sum(steps[:half])
    # One large block is reserved at once, and becomes resident only as it is filled.
    fills_one_block = reserved[-1] - reserved[0] < gain / 2
    return gain >= size and is_steady and (may_fade or not slows_down) and not fills_one_block


def is_level(samples: list[Sample]) -> bool:
    halves = split(samples, 2)
    if not halves or duration(samples) < SHORTEST:
        return False
    first, second = ([each[RESIDENT] for each in half] for half in halves)
    allowed = max(NOISE, LEVEL * duration(samples) / 2)
    # After a large drop, as when garbage is collected, it is too early to say where the floor goes.
    floor_stays = -allowed - 2 * MIB <= min(second) - min(first) <= allowed
    return floor_stays and max(second) - max(first) <= allowed


def is_idle(samples: list[Sample]) -> bool:
    """A script that hangs or sleeps has level memory too."""
    return samples[0][ACTIVITY] == samples[-1][ACTIVITY]


def trend_of(samples: list[Sample], at_the_limit: bool = False) -> dict[str, Any]:
    """The fields of `farm.model.run.Growth`."""

    def trend(name: str, stretch: list[Sample], parts: int) -> dict[str, Any]:
        seconds = round(duration(stretch), 2)
        return {"trend": name, "bytes_per_s": round(slope(stretch, parts)), "seconds": seconds}

    after_warm_up = last(samples, 3 / 4)
    in_a_loop = AT_THE_LIMIT if at_the_limit else IN_A_LOOP
    for seconds, size, parts in in_a_loop if is_looping(after_warm_up) else WITHOUT_A_LOOP:
        # A fast leak can slow down, because the host cannot supply memory as quickly as at first.
        if grows(after_warm_up, seconds, size, parts, may_fade=at_the_limit):
            return trend("grows", after_warm_up, parts)
    for stretch in (last(samples, 2 / 3), last(samples, 1 / 3)):
        if is_level(stretch) and not is_idle(stretch):
            return trend("level", stretch, 2)
    return trend("unclear", after_warm_up, 3)


class MemoryWatch:
    def __init__(self, marks: str, end_after: float, is_endless: bool) -> None:
        """`marks` is the file that `_farm_marks` writes. `end_after` is in seconds outside imports."""
        self.marks = os.open(marks, os.O_RDONLY | os.O_CREAT, 0o600)
        self.next_check, self.is_endless = end_after, is_endless
        self.samples: list[Sample] = [(0, 0, 0, 0, 0)]
        self.previous: Sample | None = None
        self.open_imports = self.turns = 0
        self.clear: dict[str, Any] | None = None  # the trend, once there is no need to go on

    def add(self, now: float, pids: list[int], activity: int) -> None:
        """`activity` is a number that changes whenever the script runs."""
        so_far = self.samples[-1]
        if self.previous and now - self.previous[TIME] < max(SAMPLE_SECONDS, so_far[TIME] / 1000):
            return
        before, self.previous = self.previous, (now, *memory_of(pids), activity, self.turns)
        marks = os.read(self.marks, 1 << 16)
        self.turns += marks.count(b".")
        self.open_imports += marks.count(b"(") - marks.count(b")")
        if marks.strip(b".") or self.open_imports > 0 or not before:
            return
        time, resident, reserved, *_ = (a + b - c for a, b, c in zip(so_far, self.previous, before))
        self.samples.append((time, int(resident), int(reserved), activity, self.turns))
        if time >= self.next_check:
            self.next_check = time + 0.5
            found = trend_of(self.samples)
            # A script that has an end may leak in a later step, so level memory is no reason to stop it.
            if found["trend"] == "grows" or (found["trend"] == "level" and self.is_endless):
                self.clear = found

    def report(self, limit: str | None) -> dict[str, Any]:
        """What to add to the record of the run, or to change in it."""
        end = self.samples[-1][TIME] * 0.95  # in its last moments, a script frees what it holds
        if limit == "memory":  # close to the limit, the kernel holds the script back
            peak = max(each[RESIDENT] for each in self.samples)
            end = next(each[TIME] for each in self.samples if each[RESIDENT] >= 0.9 * peak)
        samples = [each for each in self.samples if each[TIME] <= end]
        found = self.clear or trend_of(samples, at_the_limit=limit == "memory")
        if limit == "growth" or (limit == "timeout" and not is_idle(last(samples, 1 / 3))):
            return {"growth": {**found, "was_stopped": True}, "limit": None, "signal": None}
        return {"growth": found}


def memory_of(pids: list[int]) -> tuple[int, int]:
    """The bytes that are resident, without mapped files, and the bytes that are reserved for data."""
    resident = reserved = 0
    for pid in pids:
        try:
            with open(f"/proc/{pid}/statm") as file:
                pages = list(map(int, file.read().split()))
        except OSError:  # it has just ended
            continue
        resident += pages[1] - pages[2]
        reserved += pages[5]
    return resident * PAGE, reserved * PAGE
