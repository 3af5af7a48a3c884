"""Redraws scenarios. Their folders are independent, so several processes can share the work."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import json

from farm.render.evidence import gather
from farm.render.public import Public
from farm.site.folder import Folder, slug
from farm.site.html import Templates
from farm.site.run_page import RunPages
from farm.site.scenario_folder import write_scenario
from farm.store.database import Store

MOST_PROCESSES = 3  # each holds its own matplotlib
SCENARIOS_PER_PROCESS = 8


@dataclass(frozen=True)
class Work:
    results: str
    out: str
    revisions: dict[str, str]  # of the scenarios to redraw
    program: int
    indexes: list[str]


def redraw(store: Store, work: Work, templates: Templates, public: Public) -> None:
    names = list(work.revisions)
    shares = max(1, min(MOST_PROCESSES, len(os.sched_getaffinity(0)), len(names) // SCENARIOS_PER_PROCESS))
    own, *others = (_only(work, names[n::shares]) for n in range(shares))
    logging.getLogger(__name__).debug("redrawing %d scenarios in %d processes", len(names), shares)
    pages = RunPages(store, public, templates, work.program)
    with _in_processes(others):
        _draw(own, pages)
    # If another process failed, its work is done again here, where the error can be reported.
    for share in others:
        left = [n for n in share.revisions if Folder(Path(work.out, slug(n))).version != work.revisions[n]]
        _draw(_only(work, left), pages)


def _only(work: Work, names: list[str]) -> Work:
    return replace(work, revisions={name: work.revisions[name] for name in names})


def _draw(work: Work, pages: RunPages) -> None:
    for scenario in pages.store.scenarios():
        if revision := work.revisions.get(scenario.name):
            folder = Folder(Path(work.out, slug(scenario.name)))
            folder.begin()
            evidence = gather(pages.store, scenario, pages.public)
            folder.finish(revision, write_scenario(folder, evidence, pages))


@contextmanager
def _in_processes(shares: Sequence[Work]) -> Iterator[None]:
    """Not multiprocessing: forking is unsafe beside threads, and spawning runs the caller's script again."""
    started = []
    try:
        for share in shares:
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", __name__]
                started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL))
                if pipe := started[-1].stdin:
                    with pipe:
                        pipe.write(json.encode(share))
        yield
        for process in started:
            process.wait()
    finally:
        for process in started:
            process.kill()
            process.wait()


def _main() -> None:
    work = json.decode(sys.stdin.buffer.read(), type=Work)
    with Store(Path(work.results), only_read=True) as store:
        public = Public(store, work.indexes)
        _draw(work, RunPages(store, public, Templates(public), work.program))


if __name__ == "__main__":
    _main()
