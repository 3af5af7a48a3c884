import json
import os
import subprocess

import pytest

from farm.images.bake import own_tags
from farm.images.engine import Engine
from farm.sandbox.docker import OWNER, DockerRuntime, _identity

pytestmark = pytest.mark.engine


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).strip()


def test_baked_images_stand_alone_share_layers_and_agree_with_mounted_ones(farm, tmp_path):
    farm.env["FARM_RUNTIME"] = "docker"
    built = farm("images", "build", "--tf", "2.16.1,2.17.0", "--json").json["images"]
    tags = [image["tag"] for image in built]
    try:
        assert tags[0].startswith("farm/tensorflow:2.16.1-py3.11-")
        first, second = json.loads(docker("inspect", *tags))
        assert first["Config"]["Labels"]["farm.lock"] == built[0]["lock"]
        assert first["RootFS"]["Layers"][:-2] == second["RootFS"]["Layers"][:-2]
        docker("save", "-o", tmp_path / "image.tar", tags[0])
        docker("rmi", tags[0])
        docker("load", "-i", tmp_path / "image.tar")
        code = "import tensorflow; print(tensorflow.__version__)"
        assert docker("run", "--rm", "--network=none", tags[0], "python", "-c", code) == "2.16.1"

        command = (
            "matrix",
            "-c",
            "import os, tensorflow; tensorflow.V < (2, 17) and os.abort()",
            "--json",
            "--rerun",
        )
        mounted, baked = (farm(*command, "--tf", "2.16.1,2.17.0", *how).runs for how in ([], ["--bake"]))
        assert [run["verdict"] for run in baked] == ["fail", "pass"]
        assert [(r["lock"], r["signature"]) for r in baked] == [(r["lock"], r["signature"]) for r in mounted]
        assert farm("images", "build", "--tf", "2.16.1").out.strip() == tags[0]
    finally:
        docker("rmi", "-f", *tags)


def test_the_dockerfile_pins_the_lock(farm, toy_index):
    text = farm("images", "dockerfile", "--tf", "2.14.0").out
    (wheel,) = (file for file in toy_index.projects["dep"] if "dep-1.1-" in file["filename"])
    assert f"dep==1.1 --hash=sha256:{wheel['hashes']['sha256']}" in text and "FROM ${BASE}" in text
    assert farm("images", "dockerfile", "--tf", "2.14,2.15").refused(2, "one environment")


def test_what_the_user_made_from_farms_images_is_not_farms_to_remove(farm):
    farm.env["FARM_RUNTIME"] = "docker"
    tag = farm("images", "build", "--tf", "2.13.1").out.strip()
    mine, containers = f"farm/mine:{os.getpid()}", []
    this_host = _identity(os.getpid()).partition(":")[0]
    try:
        containers.append(docker("create", tag))
        docker("commit", "--change", f"LABEL {OWNER}={this_host}:{os.getpid()}:0", containers[0], mine)
        containers.append(docker("create", mine))
        engine = Engine.connect()
        assert {tag, mine} & set(own_tags(engine)) == {tag}
        DockerRuntime(engine, tag, ()).close()  # it removes the containers of farms that have died
        assert docker("inspect", "--format", "{{.Id}}", containers[1]) == containers[1]
    finally:
        docker("rm", *containers)
        docker("rmi", "-f", mine, tag)
