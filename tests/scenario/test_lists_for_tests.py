"""The packages for the tests, from tox, nox and setup files."""

import pytest

from farm.scenario.project_needs import needs_of

OWN = b"Name: app\nRequires-Dist: web>=1\nRequires-Dist: mock; extra == 'check'\nProvides-Extra: check\n"
TOX = """
[tox]
envlist = py{27,37,311}-db{1,2}, py39-min, lint
[base]
deps = shared
[testenv]
extras = check
deps =
    {[base]deps}
    -r{toxinidir}/ci/list.txt  # why
    db1,min: db>=1,<2
    db2: db>=2
    min: web==1.0
    min: only-min
    py27: ancient
    py37: backport
commands = coverage run -m pytest {posargs}
[testenv:lint]
deps = linter
commands = linter tests
"""


def needed(files, **more):
    return set(needs_of(files.get, OWN, **more).requirements) - {"web>=1"}


def test_what_every_test_environment_of_tox_has_is_taken():
    files = {"tox.ini": TOX, "ci/list.txt": "listed<3", "requirements-dev.txt": "editor"}
    assert needed(files) == {"shared", "listed<3", "db", "mock", 'backport; python_version == "3.7"'}


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\ndeps = a\n  b>1"},
        {"tox.ini": "[testenv:unit]\ndeps = a\n  b>1\ncommands = pytest\n[testenv:docs]\ndeps = c"},
        {"tox.ini": "[testenv]\ndeps = a<1\n  b>1", "requirements-test.txt": "a"},
        {"tox.ini": "[testenv]\ndeps = poetry\ncommands = poetry install", "dev-requirements.txt": "a\nb>1"},
        {"tox.toml": '[env_run_base]\ndeps = ["a", "b>1"]'},
        {
            "pyproject.toml": '[tool.tox.env_run_base]\ndependency_groups = ["x"]\n'
            '[dependency-groups]\nx = ["a", "b>1"]'
        },
        {"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = """\n[testenv]\ndeps = a\n  b>1\n"""'},
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\na = "*"\nb = ">1"'},
        {"pyproject.toml": '[tool.uv]\ndev-dependencies = ["a"]\n[dependency-groups]\ndev = ["b>1"]'},
        {"setup.cfg": "[options]\ntests_require =\n  a\n  b>1  # why"},
        {"setup.cfg": "[options]\ntests_require = a; b>1"},
        {"setup.py": "1 / 0\nA = ['a']\nMORE = {'t': ['b>1']}\nsetup(tests_require=A + MORE['t'])"},
        {"noxfile.py": "def tests(s):\n  d = ['a']\n  s.install('-U', *d, 'b>1')\n  s.install('-e', '.')"},
    ],
)
def test_each_place_for_the_packages_of_the_tests(files):
    assert needed(files) == {"a", "b>1"}


def test_a_lock_for_the_tests_does_not_hold_the_projects_own_dependencies():
    files = {"requirements/tests.txt": "web==1.2\nsignals==1.4\nrunner==7\n-c limits.txt"}
    files["requirements/limits.txt"] = "web<2"
    found = needs_of(files.get, OWN, installed_by=lambda own: ["web", "signals"])
    assert found.requirements == ("runner==7", "signals", "web", "web>=1")
    assert (found.own, found.freed) == (("web>=1",), ("signals", "web"))
