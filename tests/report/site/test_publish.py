import os
import subprocess
from dataclasses import replace

import pytest

from farm.model.errors import HostError, InputError
from farm.model.run import Outcome
from farm.model.scenario import Scenario
from farm.report.site import site_files, write_site
from farm.report.site.publish import publish
from tests.support.made_up import add

SCENARIO = Scenario("one", "1")


def git(repository, *arguments):
    command = ["git", "-C", repository, "-c", "user.name=Ann", "-c", "user.email=ann@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def files(repository, branch="gh-pages"):
    return set(git(repository, "ls-tree", "-r", "--name-only", branch).splitlines())


def commit_file(repository, branch, name):
    git(
        repository,
        "switch",
        *(("--orphan",) if not git(repository, "branch", "--list", branch) else ()),
        branch,
    )
    (repository / name).write_text("mine")
    git(repository, "add", name)
    git(repository, "commit", "-m", f"Add {name}")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "EMAIL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    git(tmp_path, "init", "--bare", "remote.git")
    git(tmp_path, "clone", "remote.git", "my project")
    commit_file(tmp_path / "my project", "work", "code.py")
    return tmp_path / "my project"


@pytest.fixture
def site(store, tmp_path):
    def run(scenario=SCENARIO, version="2.8.0"):
        add(store, scenario, version, Outcome(skip="needs a GPU"))
        return write_site(store, tmp_path / "site").parent

    return run


def test_publishing_leaves_the_checkout_and_the_remote_alone(repository, site, tmp_path):
    (repository / "staged").write_text("x")
    git(repository, "add", "staged")
    (repository / "sub").mkdir()
    before = git(repository, "status", "--porcelain", "--branch")
    out = site()
    (out / "private.txt").write_text("mine")
    first = publish(out, repository / "sub")
    assert files(repository) == {*site_files(out), ".nojekyll", ".farm-files"} and "private.txt" not in files(
        repository
    )
    assert git(repository, "status", "--porcelain", "--branch") == before
    assert git(tmp_path / "remote.git", "branch") == ""
    assert git(repository, "log", "--format=%ae %ce", "gh-pages") == "farm@localhost farm@localhost"
    assert publish(out, repository) == replace(first, changed=False)


def test_a_push_builds_on_what_another_clone_pushed(repository, site, tmp_path):
    publish(site(), repository, push=True)
    git(tmp_path, "clone", "remote.git", "other", "--branch", "gh-pages")
    commit_file(tmp_path / "other", "gh-pages", "CNAME")
    git(tmp_path / "other", "push")
    publish(site(version="2.9.0"), repository)
    out = site(replace(SCENARIO, code="edited"))  # which retires the pages of the earlier runs
    publish(out, repository, push=True)
    assert files(tmp_path / "remote.git") == {*site_files(out), "CNAME", ".nojekyll", ".farm-files"}
    assert git(tmp_path / "remote.git", "rev-list", "--count", "gh-pages") == "3"


def test_a_branch_with_its_own_site_is_published_beside_and_not_over(repository, site):
    commit_file(repository, "gh-pages", "index.html")
    out = site()
    with pytest.raises(InputError, match="checked out"):
        publish(out, repository)
    git(repository, "switch", "work")
    with pytest.raises(InputError, match="--dir"):
        publish(out, repository)
    publish(out, repository, folder="results")
    assert git(repository, "show", "gh-pages:index.html") == "mine"
    assert "results/one/index.html" in files(repository) and ".nojekyll" not in files(repository)


def test_someone_elses_unpushed_commit_is_never_dropped(repository, site, tmp_path):
    publish(site(), repository, push=True)
    git(tmp_path, "clone", "remote.git", "other")
    publish(site(version="2.9.0"), tmp_path / "other", push=True)
    commit_file(repository, "gh-pages", "CNAME")
    git(repository, "switch", "work")
    with pytest.raises(InputError, match="diverged"):
        publish(site(), repository, push=True)
    assert "CNAME" in files(repository)


def test_a_refused_push_keeps_the_commit(repository, site, tmp_path):
    git(tmp_path / "remote.git", "config", "receive.maxInputSize", "1")
    with pytest.raises(HostError, match="the commit is safe on gh-pages"):
        publish(site(), repository, push=True)
    assert "index.html" in files(repository)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"branch": "a..b"}, "not a valid branch name"),
        ({"branch": "--force"}, "not a valid branch name"),
        ({"folder": "../x"}, "not a folder inside"),
        ({"folder": ".git"}, "not a folder inside"),
        ({"remote": "upstream", "push": True}, "remote does not exist"),
    ],
)
def test_bad_input(repository, tmp_path, options, said):
    with pytest.raises(InputError, match=said):
        publish(tmp_path, repository, **options)


def test_outside_a_repository(repository, tmp_path):
    with pytest.raises(InputError, match="--repo"):
        publish(tmp_path, tmp_path)
