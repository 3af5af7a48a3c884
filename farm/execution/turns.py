"""Several searches take turns, so that each image serves all that need it while it is in the cache."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from farm.images.image import Image
from farm.system.control import Stopped

T = TypeVar("T")
WaitFor = Callable[[Sequence[Image]], None]  # returns when it is this job's turn to use these images


@dataclass(eq=False)
class _Job:
    images: Sequence[Image] = ()
    may_go: queue.SimpleQueue[bool] = field(default_factory=queue.SimpleQueue)


def in_turns(jobs: Sequence[Callable[[WaitFor], T]], is_built: Callable[[Image], bool]) -> Iterator[T]:
    """Their results, in order. One job works at a time, until it needs an image that is not built."""
    paused: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()

    def work(job: _Job, do: Callable[[WaitFor], T], result: Future[T]) -> None:
        def wait_for(images: Sequence[Image]) -> None:
            if not all(map(is_built, images)):
                job.images = images
                paused.put(job)
                if not job.may_go.get():
                    raise Stopped

        try:
            if job.may_go.get():
                result.set_result(do(wait_for))
        except BaseException as error:
            result.set_exception(error)
        paused.put(None)

    every, results = [_Job() for _ in jobs], [Future[T]() for _ in jobs]
    for arguments in zip(every, jobs, results, strict=True):
        threading.Thread(target=work, args=arguments, daemon=True).start()
    waiting = list(every)
    try:
        for result in results:
            while not result.done():
                (chosen := _next(waiting, is_built)).may_go.put(True)
                if not paused.get():
                    waiting.remove(chosen)
            yield result.result()
    finally:
        for job in every:
            job.may_go.put(False)


def _next(waiting: Sequence[_Job], is_built: Callable[[Image], bool]) -> _Job:
    """One that needs no build, or else the one whose builds serve the most others."""
    missing = {job: {image.key for image in job.images if not is_built(image)} for job in waiting}
    demand = Counter(key for keys in missing.values() for key in keys)
    ready = (job for job in waiting if not missing[job])
    return next(ready, None) or max(waiting, key=lambda job: min(demand[key] for key in missing[job]))
