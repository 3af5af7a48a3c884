"""The pytest that a project's settings need, and the conditions in Poetry's tables."""

import pytest
from packaging.requirements import Requirement

from farm.model.requirements import applies_to
from tests.scenario.test_project_needs import needs

TOML = '[tool.pytest]\nfilterwarnings = ["error"]\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": TOML}, ["pytest>=9"]),
        ({"pytest.toml": ""}, ["pytest>=9"]),
        ({".pytest.ini": ""}, ["pytest>=7.2"]),
        ({"pyproject.toml": '[tool.pytest.ini_options]\nminversion = "8.0"'}, ["pytest>=8.0"]),
        ({"setup.cfg": "[tool:pytest]\nminversion = 8.2"}, ["pytest>=8.2"]),
        ({"tox.ini": "[tox]\nminversion = 40\n[pytest]\nminversion = 6"}, ["pytest>=7"]),
        ({"pytest.ini": "[pytest]\nstrict_xfail = true"}, ["pytest>=9"]),
        ({"pytest.ini": "[pytest]\nrequired_plugins = pytest-mock"}, ["pytest-mock", "pytest>=7"]),
        ({"pytest.ini": "", "pyproject.toml": TOML}, ["pytest>=7"]),
        ({"pyproject.toml": TOML, "requirements.txt": "pytest>=7"}, ["pytest>=7", "pytest>=9"]),
        ({"pyproject.toml": TOML, "requirements.txt": "pytest<9"}, ["pytest<9"]),
    ],
)
def test_the_oldest_pytest(files, expected):
    assert list(needs(files).requirements) == expected


POETRY = """
[tool.poetry.group.test.dependencies]
marked = { version = "^306", markers = "sys_platform == 'win32'" }
mac = { version = "*", platform = "darwin" }
not-windows = { version = "~1", platform = "!=win32" }
old = { version = ">=1 <3", python = "<3.11" }
either = { version = "*", python = "~3.9 || ^3.12", markers = "os_name == 'nt' or os_name == 'posix'" }
rich = { version = "^0.0.3", extras = ["a", "b"] }
split = [{ version = "1.0", python = "<=3.10" }, { version = "^2", python = ">=3.11.2" }]
"""


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        ("3.9", {"either", "old<3,>=1", "split==1.0"}),
        ("3.10", {"old<3,>=1", "split==1.0"}),
        ("3.12", {"either", "split<3,>=2"}),
    ],
)
def test_poetrys_conditions_and_extras(python, expected):
    found = needs({"pyproject.toml": POETRY})
    taken = {each.partition(";")[0] for each in found.requirements if applies_to(Requirement(each), python)}
    assert taken == expected | {"not-windows<2,>=1", "rich[a,b]<0.0.4,>=0.0.3", "pytest>=7"}
    assert not found.unusable
