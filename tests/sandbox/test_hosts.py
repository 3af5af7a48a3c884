"""Engines and hosts that differ from the usual one."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from farm.cache.entries import Cache
from farm.images.base import base_image
from farm.images.engine import Engine
from farm.model.installation import Installation
from farm.model.run import Limits
from farm.sandbox import local
from farm.sandbox.docker import DockerRuntime
from farm.sandbox.guest.supervisor import some_cores
from farm.sandbox.interface import Mount, Sandbox
from farm.system.control import Control
from tests.support.driver import processes_named, wait_for

RUN = ("run", "-c", "import tensorflow", "--tf", "2.14.0", "--json")


@pytest.fixture
def container_on(tmp_path):
    """What the real engine is asked for, when it describes itself with these facts."""

    def made(sandbox=None, **facts):
        engine = Engine.connect()
        base = base_image(engine, None, Cache(tmp_path, None, Control()), Control())["Id"]
        runtime = DockerRuntime(replace(engine, info=engine.info | facts), base, ())
        sandbox = sandbox or Sandbox(Installation({}), Limits())
        sandbox = replace(sandbox, installation=Installation({}, python="/bin/cat"))
        try:
            with runtime.start(sandbox, []) as channel:
                (found,) = engine.api.containers(filters={"label": f"farm.owner={runtime._owner}"})
                return runtime, channel, engine.api.inspect_container(found["Id"])
        finally:
            runtime.close()

    return made


@pytest.mark.engine
@pytest.mark.parametrize(
    ("facts", "options"),
    [
        ({"SecurityOptions": []}, ["no-new-privileges"]),
        ({"SecurityOptions": ["name=selinux"]}, ["no-new-privileges", "label=disable"]),
        ({"SecurityOptions": [], "DockerRootDir": "/var/snap/docker/common/var-lib-docker"}, []),
    ],
)
def test_selinux_and_snap_get_options_that_they_accept(container_on, facts, options):
    assert (container_on(**facts)[2]["HostConfig"]["SecurityOpt"] or []) == options


@pytest.mark.engine
def test_an_engine_in_a_virtual_machine_gets_its_own_cores_and_no_gpu(container_on):
    timed = Sandbox(Installation({}), Limits(), cpuset=(63,))
    runtime, _, container = container_on(timed, KernelVersion="6.10.14-linuxkit", NCPU=1, CPUSet=True)
    assert (container["HostConfig"]["CpusetCpus"], runtime.is_on_this_host) == ("0", False)


@pytest.mark.engine
def test_a_rootless_engine_writes_as_the_user(container_on, tmp_path):
    writes = Sandbox(Installation({}), Limits(), mounts=(Mount(str(tmp_path), "/mnt", is_writable=True),))
    users = [
        container_on(each, SecurityOptions=["name=rootless"])[2]["Config"]["User"] for each in (writes, None)
    ]
    assert users == ["0:65534", "65534:65534"]


@pytest.mark.engine
def test_a_script_sees_few_of_a_large_hosts_cores(container_on, monkeypatch):
    most = container_on()[1].most_cores
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(128)))
    first, second = some_cores(most, 0), some_cores(most, 1)
    assert len(first) == len(second) == 8 and not first & second


def test_a_stopped_engine_of_the_current_context_is_an_error(farm, tmp_path):
    meta = tmp_path / "contexts/meta" / hashlib.sha256(b"desktop").hexdigest()
    meta.mkdir(parents=True)
    endpoint = {"Host": f"unix://{tmp_path}/absent", "SkipTLSVerify": False}
    (meta / "meta.json").write_text(
        json.dumps({"Name": "desktop", "Metadata": {}, "Endpoints": {"docker": endpoint}})
    )
    (tmp_path / "config.json").write_text('{"currentContext": "desktop"}')
    farm.env.pop("DOCKER_HOST", None)
    assert farm(*RUN, "--runtime", "auto", DOCKER_CONFIG=str(tmp_path)).refused(4, "does not answer")


def test_a_refused_bubblewrap_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(local, "APPARMOR_SWITCH", tmp_path / "switch")
    said = local.LocalRuntime(()).description
    assert "uid map: Permission denied" in said and "bwrap-userns-restrict" in said
    (tmp_path / "switch").unlink()
    assert "max_user_namespaces" in local.missing_sandbox().remedy


@pytest.mark.parametrize("runtime", ["podman", "apptainer"])
def test_a_sandbox_that_is_not_installed_is_named(farm, tmp_path, runtime):
    assert farm(*RUN, "--runtime", runtime, PATH=str(tmp_path)).refused(4, "is not installed")


@pytest.mark.engine
def test_two_users_with_private_umasks_share_a_host(farm, users):
    """Each has a cache and a store, and neither ends the other's containers."""
    first, second = (user.farm(farm) for user in users)
    token = f"two-users-{os.getpid()}"
    waits = first.script(f"import os; os.execv('/bin/sleep', [{token!r}, '600'])")
    with first.start("run", "-s", waits, "--tf", "2.14.0", "--runtime", "docker", "--json") as running:
        try:
            wait_for(lambda: processes_named(token) or running.poll() is not None)
            for runtime in ("docker", "local"):
                (run,) = second(*RUN, "--runtime", runtime).runs
                assert (run["verdict"], run["runtime"]) == ("pass", runtime), run["reason"]
            assert processes_named(token)
        finally:
            running.kill()
    assert second("images", "prune", "--json").json["freed_bytes"] > 0
    assert {path.lstat().st_uid for path in users[1].home.rglob("*")} == {users[1].uid}


def test_two_users_take_turns_on_a_gpu(farm, users):
    code = (
        "import sys; from farm.sandbox.gpus import *\n"
        f"with lease([Gpu('GPU-users-{os.getpid()}', 'T4', (7, 5), 1, '570')], Control()):\n"
        "    print('mine', flush=True); sys.stdin.read()"
    )

    def start(user):
        pipe = subprocess.PIPE
        return subprocess.Popen([*user.prefix, sys.executable, "-c", code], stdin=pipe, stdout=pipe, cwd="/")

    with start(users[0]) as first:
        assert first.stdout.readline() == b"mine\n"
        with start(users[1]) as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.communicate(timeout=2)
            first.kill()
            assert second.communicate(timeout=60)[0] == b"mine\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def server(tmp_path):
    """Starts a server for the test, and waits until it listens."""
    started = []

    def start(port, program, *arguments):
        if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
            pytest.skip(f"{program} is not installed")
        with (tmp_path / "server.log").open("w") as log:
            started.append(subprocess.Popen([path, *arguments], stdout=log, stderr=log))
        wait_for(lambda: listens(port) or started[-1].poll() is not None)
        assert listens(port), (tmp_path / "server.log").read_text()

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def registry(server, tmp_path):
    port = free_port()
    settings = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}}
    (tmp_path / "registry.yml").write_text(json.dumps(settings | {"http": {"addr": f"127.0.0.1:{port}"}}))
    server(port, "docker-registry", "serve", tmp_path / "registry.yml")
    return f"127.0.0.1:{port}"


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).strip()


@pytest.mark.engine
@pytest.mark.hosts
@pytest.mark.slow
def test_a_base_is_pulled_and_a_baked_image_is_pushed_and_runs_from_there(farm, registry, tmp_path):
    base = f"{registry}/team/base:1"
    own = base_image(Engine.connect(), None, Cache(tmp_path, None, Control()), Control())["Id"]
    container = docker("create", own, "true")
    docker("commit", "--change", f"LABEL test={registry}", container, base)
    docker("rm", container)
    docker("push", base)
    docker("rmi", base)
    flags = ("--tf", "2.14.0", "--base", base)
    try:
        assert farm(*RUN, "--base", base, "--runtime", "docker").verdicts == ["pass"]
        pushed = farm("images", "push", f"{registry}/team/tf", *flags).out.strip()
        assert pushed.startswith(f"{registry}/team/tf:2.14.0-py3.11-")
        refused = farm("images", "push", f"127.0.0.1:{free_port()}/team/tf", *flags)
        assert refused.refused(4, "could not push", "connection refused")
        docker("rmi", farm("images", "build", *flags).out.strip())
        assert not Engine.connect().inspect(pushed)
        code = "import tensorflow; print(tensorflow.__version__)"
        assert docker("run", "--rm", "--network=none", pushed, "python", "-c", code) == "2.14.0"
        docker("rmi", pushed)
    finally:
        docker("rmi", base)


@pytest.mark.parametrize(
    "name", ["team/tf", "https://example.test/tf", "example.test/tf:1", "example.test/TF"]
)
def test_a_push_needs_a_registry_and_a_repository(farm, name):
    assert farm("images", "push", name, "--tf", "2.14.0").refused(2, "is not a registry's host")


@pytest.mark.engine
@pytest.mark.hosts
@pytest.mark.slow
def test_an_engine_over_ssh(farm, server, tmp_path):
    port = free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    options = [
        f"ListenAddress=127.0.0.1:{port}",
        f"HostKey={tmp_path}/host",
        "PidFile=none",
        "StrictModes=no",
    ]
    options += [f"AuthorizedKeysFile={tmp_path}/user.pub", "PasswordAuthentication=no"]
    os.makedirs("/run/sshd", exist_ok=True)
    server(port, "sshd", "-D", "-e", "-f", "/dev/null", *(f"-o{option}" for option in options))
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    own = f"-F /dev/null -i {tmp_path}/user -o UserKnownHostsFile={tmp_path}/known -o BatchMode=yes"
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {own} "$@"')
    (tmp_path / "ssh").chmod(0o755)
    farm.env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FARM_RUNTIME": "docker"}
    try:
        done = farm(*RUN, DOCKER_HOST=f"ssh://127.0.0.1:{port}")
        assert done.verdicts == ["pass"] and "baked images" in done.err
    finally:
        docker("rmi", farm("images", "build", "--tf", "2.14.0").out.strip())
    wait_for(lambda: not processes_named(f"ssh://127.0.0.1:{port}"), 10)
    assert farm(*RUN, DOCKER_HOST=f"ssh://127.0.0.1:{free_port()}").refused(4, "ssh cannot reach", "refused")
