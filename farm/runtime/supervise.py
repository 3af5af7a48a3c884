"""farm's side of the supervisor: a scenario and a sandbox in, an outcome out."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from farm.model.digest import digest
from farm.model.errors import HostError
from farm.model.run import Outcome, Raised
from farm.model.scenario import Scenario
from farm.model.signature import normalise, signature_of
from farm.model.subject import Subject
from farm.runtime.control import Control
from farm.runtime.gpus import watch_memory
from farm.runtime.libraries import DRIVER, cuda_libraries
from farm.runtime.sandbox import PREFIX, Channel, Runtime, Sandbox

SCRIPT = "scenario.py"
PREFLIGHT_SECONDS = 300  # a first op may have to compile PTX
GRACE_SECONDS = 60
MOST_GIVEN_BACK = 2  # time limits, for time that a script spent waiting for a core


@cache
def guest(name: str) -> str:
    return (Path(__file__).parent / "guest" / f"{name}.py").read_text()


def supervisor_digest(scenario: Scenario, subject: Subject) -> str:
    """Changes with any of farm's code that runs beside this script."""
    harness = guest("harness") if scenario.benchmarks else None
    return digest(guest("supervisor"), guest("sitecustomize"), harness, subject.watcher, subject.env)


def execute(
    runtime: Runtime, sandbox: Sandbox, scenario: Scenario, subject: Subject, control: Control
) -> Outcome:
    allowed = sandbox.limits.timeout + (PREFLIGHT_SECONDS if sandbox.gpu else 0)
    patience = min(allowed * (1 + MOST_GIVEN_BACK) + GRACE_SECONDS, threading.TIMEOUT_MAX)
    with (
        watch_memory(sandbox.gpu) as gpu_memory,
        runtime.start(sandbox, ["-I", "-S", "-B", "-c", guest("supervisor")]) as channel,
        control.on_stop(channel.hang_up),
    ):
        watchdog = threading.Timer(patience, channel.hang_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            with suppress(OSError):  # a supervisor that never started says why below
                channel.send(msgspec.json.encode(_request(sandbox, channel, scenario, subject)) + b"\n")
            data, complaint = channel.receive()
        finally:
            watchdog.cancel()
    try:
        record = msgspec.json.decode(data)
    except msgspec.DecodeError:
        cause = (
            complaint.strip().rpartition("\n")[2] or "was the engine restarted, or the host out of memory?"
        )
        raise HostError(f"the sandbox ended without a result ({cause}): run the command again") from None
    if "error" in record:
        raise HostError(record["error"])
    if "preflight" in record:
        return _failed_preflight(record["preflight"], sandbox)
    loaded = [line.replace(channel.prefix, PREFIX) for line in record["loaded"]]
    outcome = replace(
        _outcome(record["script"]),
        libraries=cuda_libraries(loaded, sandbox.environment),
        gpu=sandbox.gpu,
        peak_gpu_bytes=gpu_memory(),
        notes=sandbox.environment.notes,
    )
    if sandbox.gpu and not any(library.family == DRIVER for library in outcome.libraries):
        return replace(outcome, idle="the script never loaded the GPU's driver, so it ran on the CPU")
    return outcome


def script_env(sandbox: Sandbox, scenario: Scenario, subject: Subject, scratch: str) -> dict[str, str]:
    """The whole environment of a script. None of it is inherited."""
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
        **scenario.env,
        "CUDA_VISIBLE_DEVICES": sandbox.gpu.uuid if sandbox.gpu else "",
    }


def _request(sandbox: Sandbox, channel: Channel, scenario: Scenario, subject: Subject) -> dict[str, Any]:
    hooks = f"{channel.scratch}/.farm"
    sources = {
        f"work/{SCRIPT}": scenario.code,
        ".farm/sitecustomize.py": guest("sitecustomize"),
        ".farm/harness.py": guest("harness") if scenario.benchmarks else None,
        ".farm/watch.src": subject.watcher,
        ".farm/synchronize.src": subject.synchronize if sandbox.gpu else None,
    }
    files = {f"work/{name}": content for name, content in scenario.files.items()}
    files |= {name: source.encode() for name, source in sources.items() if source is not None}
    env = script_env(sandbox, scenario, subject, channel.scratch)
    env["PYTHONPATH"] = ":".join(filter(None, (hooks, env.get("PYTHONPATH"))))
    env["FARM_MODULE"] = subject.modules[0]
    python = sandbox.environment.python.replace(PREFIX, channel.prefix)
    script = [f"{hooks}/harness.py", SCRIPT, *scenario.benchmarks] if scenario.benchmarks else [SCRIPT]
    return {
        "argv": [python, *script],
        "preflight": sandbox.gpu and [python, "-c", subject.preflight or guest("preflight")],
        "preflight_timeout": PREFLIGHT_SECONDS,
        "most_given_back": MOST_GIVEN_BACK,
        "env": {name: value.replace(PREFIX, channel.prefix) for name, value in env.items()},
        "files": files,
        "limits": sandbox.limits,
        **{
            key: getattr(channel, key)
            for key in ("scratch", "trace", "tmpfs", "cgroup", "cpuset", "uid", "nproc")
        },
    }


@dataclass
class _Told:
    """A line from inside the script's interpreter. The script can write these too, so each is checked."""

    raised: Raised | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    metric_problems: dict[str, str] = field(default_factory=dict)
    idle: str | None = None


def _outcome(facts: dict[str, Any]) -> Outcome:
    import json  # unlike msgspec, it takes the lone surrogates that a message can hold

    told = _Told()
    for line in facts.pop("told").splitlines()[:1000]:
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            clean = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
            new = msgspec.json.decode(clean, type=_Told)
            told.raised, told.idle = new.raised or told.raised, new.idle or told.idle
            told.metrics |= {name: value for name, value in new.metrics.items() if math.isfinite(value)}
            told.metric_problems |= new.metric_problems
    for measured in ("wall", "cpu", "peak_rss", "rest"):
        told.metrics.pop(measured, None)
    told.metrics["rest"] = round(facts["wall_s"] - told.metrics.get("import", 0), 4)
    if not facts["exit_code"]:
        told.raised = None
    return Outcome(**facts, **vars(told))


def _failed_preflight(facts: dict[str, Any], sandbox: Sandbox) -> Outcome:

    outcome = _outcome(facts)
    signature = signature_of(outcome)
    hints = [line for line in outcome.stderr.splitlines() if "dlerror" in line or "cuInit" in line]
    why = normalise(hints[-1]) if hints else signature.text if signature else "no reason was logged"
    skip = f"the preflight op did not run on the GPU, so the script would have used the CPU ({why})"
    return Outcome(stdout=outcome.stdout, stderr=outcome.stderr, gpu=sandbox.gpu, skip=skip)
