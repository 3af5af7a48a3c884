"""The steps of examples/project.yml, on three nights."""

import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.actions import Runner
from tests.support.driver import PROGRAM
from tests.support.toy_index import add_history

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "examples/project.yml").read_text())
TESTS = """import tensorflow as tf
def test_known(): assert False
def test_layers(): assert not hasattr(tf, "REMOVED")
"""


class CachingRunner(Runner):
    """It keeps the store from night to night with tar, as actions/cache does."""

    def _action(self, step, workspace):
        action, given, kept = step["uses"].partition("@")[0], step["with"], self.folder.parent / "kept.tar"
        if action == "actions/checkout" and "repository" not in given:
            (workspace / given["path"]).symlink_to(self.folder.parent / "project")
        elif action == "actions/cache/save" and "farm.db" in given["path"]:
            subprocess.run(f"tar -cf '{kept}' {given['path']}", shell=True, cwd=workspace, check=True)
        elif action == "actions/cache/restore" and "farm.db" in given["path"] and kept.exists():
            subprocess.run(["tar", "-xf", kept], cwd=workspace, check=True)
        else:
            return super()._action(step, workspace)
        return True


@pytest.mark.slow
def test_a_nightly_that_breaks_the_project_fails_the_job_once(fresh_farm, own_index, tmp_path):
    add_history(own_index).add("tf-nightly", "2.19.0.dev20240101", "2024-01-01")
    for name, text in (("project/test_a.py", TESTS), ("checkout/Makefile", "setup:\n")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "checkout/.venv/bin").mkdir(parents=True)
    (tmp_path / "checkout/.venv/bin/farm").symlink_to(PROGRAM)
    env = fresh_farm.env
    env["FARM_EXTRA_INDEX"] = env.pop("FARM_INDEX")  # pytest comes from the real index

    def night(number):
        summary = tmp_path / f"summary {number}"
        runner = CachingRunner(
            tmp_path / str(number), tmp_path / "checkout", env | {"GITHUB_STEP_SUMMARY": str(summary)}, {}
        )
        return runner.run(WORKFLOW).results["farm"], summary.read_text()

    result, summary = night(1)
    assert (result, "test_known" in summary, "New failures" in summary) == ("success", True, False)
    own_index.add("tf-nightly", "2.19.0.dev20240102", "2024-01-02", code="REMOVED = 1")
    subprocess.run(
        ["find", fresh_farm.cache / "catalog", "-exec", "touch", "-d", "yesterday", "{}", "+"], check=True
    )
    result, summary = night(2)
    news = summary.partition("### New failures")[2].partition("###")[0]
    assert (result, "test_layers" in news, "known" in news) == ("failure", True, False), summary
    assert night(3)[0] == "success"
