"""farm's side of the supervisor: a scenario and a sandbox in, an outcome out."""

import itertools
import os
import resource
import signal
import threading
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import msgspec

from farm.model.digest import digest
from farm.model.errors import HostError
from farm.model.overlay import Overlay
from farm.model.run import Limits, Outcome
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.model.text import last_line
from farm.model.versions import same_release
from farm.oracles.needs import unmet_need
from farm.oracles.signatures import signatures_in, signatures_of
from farm.sandbox import extras, gpu_runs, projects
from farm.sandbox.gpus import watch_memory
from farm.sandbox.hook_reports import HookReports
from farm.sandbox.interface import PREFIX, SCRATCH, SCRIPT, Channel, Environment, Runtime, Sandbox, guest
from farm.sandbox.libraries import cuda_libraries
from farm.sandbox.suite_reports import with_tests
from farm.subjects.subject import Subject
from farm.system.control import Control

MOST_NOTES = 6
PREFLIGHT_SECONDS = 120  # for the driver to find the GPU
GRACE_SECONDS = 60
MOST_GIVEN_BACK = 2  # waiting for a core can add at most this many timeouts to a run's time limit
_turns = itertools.count(os.getpid())


def supervisor_digest(
    scenario: Scenario, subject: Subject, overlay: Overlay | None, *, gpu: bool, timed: bool
) -> str:
    """Changes with all that farm puts around this script: its code, its variables and the preflight."""
    sandbox = Sandbox(Environment({}), Limits(), cpuset=(0,) if timed else ())
    return digest(
        guest("supervisor"),
        _hook_files(scenario, subject, overlay, gpu=gpu),
        projects.hook_files(scenario, Limits()),
        script_env(sandbox, scenario, subject, SCRATCH),
        (guest("preflight"), gpu_runs.preflight_steps(subject)) if gpu else None,
        extras.growth_request(scenario, Limits()),
        extras.mounts_request(scenario, Limits()),
        extras.collectors(scenario, overlay),
    )


def _hook_files(
    scenario: Scenario, subject: Subject, overlay: Overlay | None, *, gpu: bool
) -> dict[str, str]:
    """What goes into the folder that is first on the script's PYTHONPATH."""
    modules = ["sitecustomize", "_farm_failures", "_farm_hooks", "_farm_pytest"]
    modules += ["_farm_reads", "_farm_callers", "_farm_observe"]
    modules += ["harness"] if scenario.benchmarks else ["_farm_launch", "_farm_tests"]
    modules += ["_farm_gpu"] if gpu else []
    files = {
        **{f"{name}.py": guest(name) for name in modules},
        "subject": f"{subject.name} {subject.modules[0] if subject.states_its_version else ''}",
        "loop_variables": "\n".join(source_of(scenario.code).loop_variables) + "\n",
        "watch.src": subject.watcher,
        "synchronize.src": subject.synchronize if gpu else None,
        **extras.hook_files(scenario, overlay),
    }
    return {name: text for name, text in files.items() if text}


def execute(
    runtime: Runtime,
    sandbox: Sandbox,
    scenario: Scenario,
    subject: Subject,
    control: Control,
    release: str | None = None,
) -> Outcome:
    """`release` is the version of the subject that the script must get, if farm installed it."""
    with watch_memory(sandbox.gpu) as gpu_memory, start_supervisor(runtime, sandbox) as channel:
        record = record_of(channel, request_for(sandbox, channel, scenario, subject), control)
    outcome = outcome_in(record, channel, sandbox, scenario, subject, release)
    return outcome if "preflight" in record else replace(outcome, peak_gpu_bytes=gpu_memory())


def start_supervisor(runtime: Runtime, sandbox: Sandbox) -> AbstractContextManager[Channel]:
    return runtime.start(sandbox, ["-I", "-S", "-B", "-c", guest("supervisor")])


def record_of(channel: Channel, request: dict[str, Any], control: Control) -> dict[str, Any]:
    """Send a request, and wait for its record."""
    allowed = request["limits"].timeout * (2 if request["forks"] else 1)
    allowed += PREFLIGHT_SECONDS if request["preflight"] else 0
    patience = min(allowed * (1 + MOST_GIVEN_BACK) + GRACE_SECONDS, threading.TIMEOUT_MAX)
    with control.on_stop(channel.hang_up):
        watchdog = threading.Timer(patience, channel.hang_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            with suppress(OSError):  # a supervisor that never started says why below
                channel.send(msgspec.json.encode(request) + b"\n")
            data, stderr = channel.receive()
        finally:
            watchdog.cancel()
    try:
        record: dict[str, Any] = msgspec.json.decode(data)
    except msgspec.DecodeError:
        cause = last_line(stderr, "was the engine restarted, or the host out of memory?")
        raise HostError(f"the sandbox ended without a result ({cause}): run the command again") from None
    if "error" in record:
        raise HostError(record["error"])
    return record


def outcome_in(
    record: dict[str, Any],
    channel: Channel,
    sandbox: Sandbox,
    scenario: Scenario,
    subject: Subject,
    release: str | None,
) -> Outcome:
    facts = record.get("preflight") or record["script"]
    told = HookReports(facts.pop("told"), scenario, f"{channel.scratch}/work")
    outcome = _outcome(facts, told, scenario)
    if "preflight" in record:
        skip = f"the driver finds no GPU inside the sandbox ({gpu_runs.why_it_failed(outcome)})"
        return Outcome(stdout=outcome.stdout, stderr=outcome.stderr, gpu=sandbox.gpu, skip=skip)
    loaded = [line.replace(channel.prefix, PREFIX) for line in record["loaded"]]
    outcome = replace(
        outcome,
        libraries=cuda_libraries(loaded, sandbox.environment),
        gpu=sandbox.gpu,
        notes=(*sandbox.environment.notes, *outcome.notes),
    )
    outcome = _checked(outcome, scenario, subject, release)
    return gpu_runs.with_gpu_use(outcome, told) if sandbox.gpu else outcome


def script_env(sandbox: Sandbox, scenario: Scenario, subject: Subject, scratch: str) -> dict[str, str]:
    """The whole environment of a script. Only what --env names is inherited."""
    threads = dict.fromkeys(subject.thread_variables, str(len(sandbox.cpuset))) if sandbox.cpuset else {}
    return {
        "HOME": f"{scratch}/work",
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        "USER": "nobody",
        "PYTHONUNBUFFERED": "1",  # or a kill would lose the last lines
        "PYTHONDONTWRITEBYTECODE": "1",
        "MPLBACKEND": "Agg",
        **dict(subject.env),
        **threads,
        **sandbox.environment.env,
        **({"HF_HUB_OFFLINE": "1"} if scenario.downloads and not scenario.has_network else {}),
        **scenario.variables,
        **_joined_variables(sandbox.environment.env, scenario.variables),
        **({} if scenario.seed is None else {"PYTHONHASHSEED": str(scenario.seed)}),
        "CUDA_VISIBLE_DEVICES": sandbox.gpu.uuid if sandbox.gpu else "",
    }


def _joined_variables(image: dict[str, str], header: dict[str, str]) -> dict[str, str]:
    """A header adds to the variables that lead to the image's CUDA files. Its own choice wins."""
    forms = {"XLA_FLAGS": "{image} {header}", "LD_LIBRARY_PATH": "{header}:{image}"}
    both = forms.keys() & image.keys() & header.keys()
    return {name: forms[name].format(image=image[name], header=header[name]) for name in both}


def own_files(scenario: Scenario, limits: Limits) -> dict[str, bytes]:
    """The scenario's files, by their paths in the scratch space."""
    files = {f"work/{name}": content for name, content in scenario.files.items()}
    files |= {f".farm/{name}": content for name, content in scenario.payload.items()}
    files |= {f".farm/{name}": text.encode() for name, text in projects.hook_files(scenario, limits).items()}
    return files if scenario.project else {**files, f"work/{SCRIPT}": scenario.code.encode()}


def request_for(sandbox: Sandbox, channel: Channel, scenario: Scenario, subject: Subject) -> dict[str, Any]:
    hooks = f"{channel.scratch}/.farm"
    files = own_files(scenario, sandbox.limits)
    for name, text in _hook_files(scenario, subject, sandbox.overlay, gpu=sandbox.gpu is not None).items():
        files[f".farm/{name}"] = text.encode()
    kernel_env, kernels = gpu_runs.kernel_cache(sandbox, channel)
    env = kernel_env | script_env(sandbox, scenario, subject, channel.scratch)
    if channel.driver_folder:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), channel.driver_folder)))
    env["PYTHONPATH"] = ":".join(filter(None, (hooks, env.get("PYTHONPATH"))))
    plugin = projects.PLUGIN if scenario.project else "_farm_pytest"
    env["PYTEST_PLUGINS"] = ",".join(filter(None, (plugin, env.get("PYTEST_PLUGINS"))))
    env["FARM_MAIN"] = "1"
    python = sandbox.environment.python.replace(PREFIX, channel.prefix)
    starter = "harness.py" if scenario.benchmarks else "_farm_launch.py"
    arguments = [f"{hooks}/{starter}", SCRIPT, *scenario.benchmarks]
    return {
        "argv": [python, *(["-I", "-S", f"{hooks}/{projects.STARTER}"] if scenario.project else arguments)],
        "preflight": sandbox.gpu and [python, "-c", guest("preflight"), "find"],
        "preflight_timeout": PREFLIGHT_SECONDS,
        "most_given_back": MOST_GIVEN_BACK,
        "env": {name: value.replace(PREFIX, channel.prefix) for name, value in env.items()},
        "files": files,
        "limits": projects.limits_of_the_whole(scenario, sandbox.limits),
        "outlives_tests": projects.runs_pytest(scenario),
        "mounts": extras.mounts_request(scenario, sandbox.limits),
        "kernels": kernels,
        "largest_file": _largest_file(sandbox, channel),
        "forks": None,
        "turn": next(_turns),
        "growth": extras.growth_request(scenario, sandbox.limits),
        "collectors": extras.collectors(scenario, sandbox.overlay),
        **{
            key: getattr(channel, key)
            for key in ("scratch", "trace", "tmpfs", "cgroup", "cpuset", "most_cores", "uid", "nproc")
        },
    }


def _largest_file(sandbox: Sandbox, channel: Channel) -> int:
    """0 for no limit: a tmpfs needs none, and a download or a compiled kernel may be of any size."""
    has_no_limit = channel.tmpfs or any(mount.is_writable for mount in sandbox.all_mounts)
    inherited = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    return 0 if has_no_limit or 0 <= inherited <= sandbox.limits.scratch else sandbox.limits.scratch


def _outcome(facts: dict[str, Any], told: HookReports, scenario: Scenario) -> Outcome:
    host_out_of_memory = facts.pop("host_out_of_memory")
    growth, saved, written, tests = (facts.pop(key, None) for key in ("growth", "saved", "written", "tests"))
    outcome = told.complete(Outcome(**facts, seed=scenario.seed))
    outcome = extras.with_growth(outcome, growth) if growth else outcome
    outcome = extras.with_saved(outcome, saved) if saved else outcome
    outcome = extras.with_written(outcome, written) if written else outcome
    if scenario.project and tests:
        outcome = with_tests(outcome, b"".join(extras.files_in(tests).values()), scenario.project)
    killed = outcome.signal == signal.SIGKILL and not source_of(scenario.code).sends_kill_signals
    if not outcome.limit and (killed or (told.child_was_killed and host_out_of_memory)):
        raise HostError(
            "the run was killed from outside, most likely because the host ran out of memory:"
            " lower --jobs or --memory, and run the command again"
        )
    return outcome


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
