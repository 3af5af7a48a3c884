"""The connection to a Ray cluster, and what is known of its nodes."""

import logging
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from farm.execution.cluster import remote as cluster_remote
from farm.execution.cluster import stamp as cluster_stamp
from farm.execution.cluster.remote import Job
from farm.model.errors import FarmError, HostError, InputError
from farm.model.run import Gpu, Place
from farm.system.control import Control

T = TypeVar("T")
CONNECT_SECONDS = 20
GREET_SECONDS = 30
SURVEY_SECONDS = 900  # a node may have to make its base image
SILENCE_SECONDS = 20
WATCH_SECONDS = 1


@dataclass(frozen=True)
class Node:
    id: str
    cpus: float
    memory: float
    place: Place
    gpus: tuple[Gpu, ...] = ()
    images: set[str] = field(default_factory=set, compare=False)  # a hint: it may have evicted some since


class _OtherFarm(HostError):
    pass


def cause_of(error: BaseException) -> str:
    """One of Ray's errors, or what a remote function raised, in a line."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, FarmError):
        return str(cause)
    first_sentence = " ".join(str(cause).split()).partition(". ")[0]
    return f"{type(cause).__name__}: {first_sentence[:300]}".rstrip(".: ")


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Ray's calls wait for minutes on a head that is gone, so nothing may have to join their threads."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _check_address(address: str) -> None:
    if address == "auto":
        return
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise InputError(
            f"--cluster: {address!r} is not the head's HOST:PORT, such as head:6379, nor auto:"
            " run farm on a node of the cluster, with the address that `ray start` printed"
        )


@contextmanager
def _no_stderr() -> Iterator[None]:
    """Until it has a log file, Ray's core writes there, and no setting stops it. It raises as well."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise InputError("--cluster needs Ray: install it with `pip install 'repro-farm[ray]'`") from None
    return ray


class Nodes:
    """The nodes that can run farm's work. One that joins is taken in, and one that dies is dropped."""

    def __init__(self, address: str, job: Job, control: Control) -> None:
        _check_address(address)
        self.ray, self._address, self._job, self._control = _import_ray(), address, job, control
        self.met: dict[str, Node] = {}  # the lost ones too
        self._alive: set[str] = set()
        self._meetings: dict[str, Future[None]] = {}
        self._watching: list[Future[None]] = []
        self._heard = time.monotonic()
        self._closed = threading.Event()
        self._own_connection = False
        self.taken = 0.0  # the CPUs that others held at the start

    @property
    def live(self) -> list[Node]:
        return [node for node in list(self.met.values()) if node.id in self._alive]

    @property
    def _silent(self) -> bool:
        return time.monotonic() - self._heard > SILENCE_SECONDS

    def check(self) -> None:
        self._control.check()
        if self._silent:
            raise HostError(
                f"the cluster at {self._address} has stopped answering: start it, and run this again"
            )

    def open(self) -> None:
        with self._control.progress.doing(f"connecting to the cluster at {self._address}"):
            try:
                with _no_stderr():
                    _in_background(self._connect).result(CONNECT_SECONDS)
            except TimeoutError:
                raise HostError(
                    f"the cluster at {self._address} did not answer in {CONNECT_SECONDS} s: check that it is"
                    " its head, and that this host has joined it (`ray start --address ... --num-cpus 0`)"
                ) from None
            if threading.current_thread() is threading.main_thread():
                # Ray's core has put a handler in front of Python's, which prints a stack as for a crash.
                signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
            self._look()
            meetings = list(self._meetings.values())
            self._watching.append(_in_background(self._watch))
            while not all(meeting.done() for meeting in meetings):
                self._refuse_other_farms(meetings)
                self.check()
                time.sleep(0.02)
        self._refuse_other_farms(meetings)
        failures = [error for meeting in meetings if (error := meeting.exception())]
        if not self.met:
            raise failures[0] if failures else HostError("no node of the cluster has a CPU: start a worker")
        for meeting in meetings:
            self._report(meeting)

    def _connect(self) -> None:
        ray, (host, _, port) = self.ray, self._address.rpartition(":")
        try:
            if host:  # Ray itself would keep trying a closed port
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS / 2).close()
            if not ray.is_initialized():
                logging.getLogger("ray").setLevel(logging.CRITICAL)
                # Whatever `log_to_driver` says, Ray tells of a lost node on stdout, where the JSON goes.
                ray._private.worker._worker_logs_enabled = False
                ray.init(
                    self._address,
                    configure_logging=False,
                    log_to_driver=False,
                    # Or Ray puts this folder on the nodes' sys.path, where a stranger's scenario that is
                    # named like a module would be imported outside the sandbox.
                    job_config=ray.job_config.JobConfig(_client_job=True),
                )
                self._own_connection = True
            self.taken = ray.cluster_resources().get("CPU", 0) - ray.available_resources().get("CPU", 0)
        except Exception as error:
            why = getattr(error, "strerror", None) or cause_of(error)
            raise HostError(
                f"cannot reach the cluster at {self._address} ({why}): try `ray status` on this host"
            ) from error
        ray.cloudpickle.register_pickle_by_value(cluster_stamp)
        self._stamp = ray.remote(num_cpus=0)(cluster_stamp.stamp)
        self._survey = ray.remote(num_cpus=0)(cluster_remote.survey)

    def _refuse_other_farms(self, meetings: list[Future[None]]) -> None:
        for meeting in meetings:
            if meeting.done() and isinstance(error := meeting.exception(), _OtherFarm):
                raise error

    def _report(self, meeting: Future[None]) -> None:
        if (error := meeting.exception()) and not self._closed.is_set():
            self._control.say_once(f"Left out: {error}.")

    def _look(self) -> list[Future[None]]:
        """Returns the meetings that it began."""
        listed = {entry["NodeID"]: entry for entry in self.ray.nodes() if entry["Alive"]}
        lost, self._alive, self._heard = self._alive - set(listed), set(listed), time.monotonic()
        for node_id in lost & set(self.met):
            self._control.say_once(f"Node {node_id[:8]} was lost.")
        new = [node_id for node_id in listed if node_id not in self._meetings]
        new = [node_id for node_id in new if listed[node_id]["Resources"].get("CPU")]
        for node_id in new:
            self._meetings[node_id] = _in_background(partial(self._meet, listed[node_id]))
        return [self._meetings[node_id] for node_id in new]

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            with suppress(Exception):  # `check` tells of a head that stays silent
                for meeting in self._look():
                    meeting.add_done_callback(self._report)

    def _meet(self, entry: dict[str, Any]) -> None:
        ray, node_id, has = self.ray, entry["NodeID"], entry["Resources"]
        name = f"node {node_id[:8]} at {entry['NodeManagerAddress']}"
        there = {
            "scheduling_strategy": ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
                node_id, False
            )
        }
        try:
            # First by a function that needs no farm there: another farm might not even unpickle the survey.
            stamp = ray.get(self._stamp.options(**there).remote(), timeout=GREET_SECONDS)
            if stamp != self._job.stamp:
                raise _OtherFarm(
                    f"{name} has {stamp}, but this is {self._job.stamp}: install the same farm on every node"
                )
            asked = self._survey.options(**there).remote(self._job, int(has.get("GPU", 0)))
            found = ray.get(asked, timeout=SURVEY_SECONDS)
        except ray.exceptions.GetTimeoutError:
            raise HostError(f"{name} does not answer: see `ray status`") from None
        except ray.exceptions.RayError as error:
            raise HostError(f"{name} cannot run farm: {cause_of(error)}") from error
        for message in found.said:
            self._control.say_once(message)
        self.met[node_id] = Node(
            node_id, has["CPU"], has.get("memory", 0), found.place, found.gpus, set(found.images)
        )

    def close(self) -> None:
        self._closed.set()
        # Ray ends the whole process if it is shut down under another thread's call.
        calling = wait(self._watching, 0.5).not_done or not all(m.done() for m in self._meetings.values())
        if self._own_connection and not self._silent and not calling:
            with suppress(TimeoutError):
                _in_background(self.ray.shutdown).result(5)
