"""The connection to a Ray cluster, and what is known of its nodes."""

import logging
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from farm.execution.cluster import remote, stamp
from farm.execution.cluster.remote import ClusterJob, ClusterNode
from farm.model.errors import FarmError, HostError, InputError
from farm.system.control import Control

T = TypeVar("T")
CONNECT_SECONDS = 20
STAMP_SECONDS = 30
SURVEY_SECONDS = 900  # a node may have to make its base image
SILENCE_SECONDS = 20
WATCH_SECONDS = 1


class _OtherFarm(HostError):
    """A node has another version of farm."""


def cause_of(error: BaseException) -> str:
    """One of Ray's errors, or what a remote function raised, in a line."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, FarmError):
        return str(cause)
    first_sentence = " ".join(str(cause).split()).partition(". ")[0]
    return f"{type(cause).__name__}: {first_sentence[:300]}".rstrip(".: ")


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Ray's calls wait for minutes on a head that is gone, so they run in threads that nobody joins."""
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
            f"--cluster: {address!r} is not the head's HOST:PORT, such as head:6379, nor auto",
            "run farm on a node of the cluster, with the address that `ray start` printed",
        )


@contextmanager
def _no_stderr() -> Iterator[None]:
    """Until it has a log file, Ray writes to stderr the errors that it also raises. No setting stops it."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class Nodes:
    """The nodes that can run farm's work. One that joins is added, and one that dies is dropped."""

    def __init__(self, address: str, job: ClusterJob, control: Control) -> None:
        _check_address(address)
        try:
            self.ray: Any = import_module("ray")
        except ImportError:
            raise InputError("--cluster needs Ray", "run `pip install 'repro-farm[ray]'`") from None
        self._address, self.job, self._control = address, job, control
        self.known: dict[str, ClusterNode] = {}  # with those that were lost
        self._alive: set[str] = set()
        self._surveys: dict[str, Future[None]] = {}
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._heard = time.monotonic()
        self._closed = threading.Event()
        self._own_connection = False
        self.taken = 0.0  # the CPUs that others held at the start

    @property
    def live(self) -> list[ClusterNode]:
        return [node for node in list(self.known.values()) if node.id in self._alive]

    @property
    def _silent(self) -> bool:
        return time.monotonic() - self._heard > SILENCE_SECONDS

    def check(self) -> None:
        self._control.check()
        if self._silent:
            raise HostError(f"the cluster at {self._address} has stopped answering", "start it again")

    def open(self) -> None:
        with self._control.progress.doing(f"connecting to the cluster at {self._address}"):
            try:
                with _no_stderr():
                    _in_background(self._connect).result(CONNECT_SECONDS)
            except TimeoutError:
                raise HostError(
                    f"the cluster at {self._address} did not answer in {CONNECT_SECONDS} s",
                    "check that this is the address of its head, and that this host has joined it"
                    " (`ray start --address ... --num-cpus 0`)",
                ) from None
            if threading.current_thread() is threading.main_thread():
                # Ray's core has put a handler in front of Python's, which prints a stack as for a crash.
                signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
            self._refresh()
            surveys = list(self._surveys.values())
            self._watcher.start()
            while not all(survey.done() for survey in surveys):
                self._refuse_other_farms(surveys)
                self.check()
                time.sleep(0.02)
        self._refuse_other_farms(surveys)
        failures = [error for survey in surveys if (error := survey.exception())]
        if not self.known:
            raise failures[0] if failures else HostError("no node of the cluster has a CPU", "start a worker")
        for survey in surveys:
            self._report(survey)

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
            cause = f"cannot reach the cluster at {self._address} ({why})"
            raise HostError(cause, "try `ray status` on this host") from error
        ray.cloudpickle.register_pickle_by_value(stamp)
        self._stamp = ray.remote(num_cpus=0)(stamp.stamp)
        self._survey = ray.remote(num_cpus=0)(remote.survey)

    def _refuse_other_farms(self, surveys: list[Future[None]]) -> None:
        for survey in surveys:
            if survey.done() and isinstance(error := survey.exception(), _OtherFarm):
                raise error

    def _report(self, survey: Future[None]) -> None:
        if (error := survey.exception()) and not self._closed.is_set():
            self._control.say_once(f"A node is left out: {error}.")

    def _refresh(self) -> list[Future[None]]:
        """Update which nodes are alive, and start a survey of each new one. Returns those surveys."""
        listed = {entry["NodeID"]: entry for entry in self.ray.nodes() if entry["Alive"]}
        lost, self._alive, self._heard = self._alive - set(listed), set(listed), time.monotonic()
        for node_id in lost & set(self.known):
            self._control.say_once(f"Node {node_id[:8]} was lost.")
        new = {
            node_id: _in_background(partial(self._add, entry))
            for node_id, entry in listed.items()
            if node_id not in self._surveys and entry["Resources"].get("CPU")
        }
        self._surveys |= new
        return list(new.values())

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            with suppress(Exception):  # `check` reports a head that stays silent
                for survey in self._refresh():
                    survey.add_done_callback(self._report)

    def _add(self, entry: dict[str, Any]) -> None:
        ray, node_id, has = self.ray, entry["NodeID"], entry["Resources"]
        name = f"node {node_id[:8]} at {entry['NodeManagerAddress']}"
        affinity = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, False)
        there = {"scheduling_strategy": affinity}
        try:
            # The version is checked first, since another version of farm might not unpickle the survey.
            theirs = ray.get(self._stamp.options(**there).remote(), timeout=STAMP_SECONDS)
            if theirs != self.job.stamp:
                raise _OtherFarm(
                    f"{name} has {theirs}, but this is {self.job.stamp}",
                    "install the same farm on every node",
                )
            asked = self._survey.options(**there).remote(self.job, node_id, has)
            node, said = ray.get(asked, timeout=SURVEY_SECONDS)
        except ray.exceptions.GetTimeoutError:
            raise HostError(f"{name} does not answer", "see `ray status`") from None
        except ray.exceptions.RayError as error:
            raise HostError(f"{name} cannot run farm: {cause_of(error)}") from error
        for message in said:
            self._control.say_once(message)
        self.known[node_id] = node

    def close(self) -> None:
        self._closed.set()
        # Ray ends the whole process if it is shut down under another thread's call.
        if self._watcher.is_alive():
            self._watcher.join(0.5)
        calling = self._watcher.is_alive() or not all(map(Future.done, list(self._surveys.values())))
        if self._own_connection and not self._silent and not calling:
            with suppress(TimeoutError):
                _in_background(self.ray.shutdown).result(5)
