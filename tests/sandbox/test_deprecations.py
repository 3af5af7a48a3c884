"""The hook that notices deprecations, beside a Python that runs the same script without it."""

import os
import subprocess
import sys

import pytest

from farm.sandbox.interface import guest
from farm.sandbox.told import read_told

HOOKS = ("sitecustomize", "_farm_base", "_farm_warnings", "_farm_deprecations", "_farm_packages")
LIBRARY = """
import warnings
def old(value=""):
    warnings.warn(f"old {value}", DeprecationWarning, stacklevel=2)
def forgets():
    warnings.warn("forgets", PendingDeprecationWarning)
def uses_its_own():
    old()
def hides_its_own():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.warn("hidden", DeprecationWarning, stacklevel=2)
def not_a_deprecation():
    warnings.warn("careful", stacklevel=2)
class RemovedSoon(FutureWarning): pass
class Base:
    def __init__(self):
        warnings.warn(RemovedSoon("base"), stacklevel=2)
class Child(Base):
    def __init__(self):
        super().__init__()
class Holder:
    def __init__(self):
        Base()
class Meta(type):
    def __new__(meta, name, bases, body):
        old()
"""
OTHER = """
import lib
lib.forgets()
def calls_lib():
    lib.old()
    lib.forgets()
def calls_native():
    int(Odd())
class Odd:
    def __int__(self): return True
"""
# Each line that ends with a package's name must be recorded, and no other.
CAUSES = r"""
import warnings, lib, other
lib.old()  # my-lib
lib.forgets()  # my-lib
lib.Child()  # my-lib
class Model(metaclass=lib.Meta): pass  # my-lib
lib.Holder(); lib.uses_its_own(); lib.hides_its_own(); lib.not_a_deprecation()
other.calls_lib(); other.calls_native()
warnings.warn(
    "our own", DeprecationWarning)
int(other.Odd())  # python
def inner():
    lib.old()  # my-lib
inner()
"""
FILTERS = """
import copy, pickle, warnings, lib
def show():
    print(warnings.filters, len(warnings.filters), warnings.filters[:1], [] + warnings.filters)
    print(pickle.loads(pickle.dumps(warnings.filters)) == copy.copy(warnings.filters) == warnings.filters)
for action in ("once", "ignore", "default", "always"):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(action)
        lib.old(); lib.old()  # my-lib
        show()
    print([(str(each.message), each.filename, each.lineno) for each in caught])
warnings.simplefilter("ignore")
lib.old()  # my-lib
print(warnings.filters.pop(0), warnings.filters.index(warnings.filters[-1]))
warnings.resetwarnings()
show()
lib.old()  # my-lib
lib.forgets()  # my-lib
lib.forgets()  # my-lib
warnings.simplefilter("error")
lib.old()  # my-lib
"""


@pytest.fixture
def run(tmp_path):
    """Set FARM_TEST_PYTHON to try another Python."""
    site, own, work = (tmp_path / name for name in ("site-packages", ".farm", "work"))
    files = {own / f"{name}.py": guest(name) for name in HOOKS}
    files |= {
        site / "lib.py": LIBRARY,
        site / "other.py": OTHER,
        site / "my_lib-1.dist-info/RECORD": "lib.py,,",
    }

    def run(code, *, is_timed=False, more=()):
        settings = {
            "hooks": ["_farm_warnings"],
            "subject": "lib",
            "known_modules": ["none"],
            "is_timed": is_timed,
        }
        given = {own / "settings": repr(settings), own / "told": "", work / "scenario.py": code}
        for path, text in (files | given | {tmp_path / name: text for name, text in more}).items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        argv = [os.environ.get("FARM_TEST_PYTHON", sys.executable), "-B", work / "scenario.py"]
        plain, watched = (
            subprocess.run(argv, env={"PYTHONPATH": path}, capture_output=True, text=True, cwd=work)
            for path in (str(site), f"{own}:{site}")
        )
        assert vars(watched) == vars(plain)
        return read_told((own / "told").read_text())

    return run


@pytest.mark.parametrize("code", [CAUSES, FILTERS], ids=["causes", "filters"])
def test_only_the_users_lines_are_recorded_and_nothing_changes(run, code):
    lines = enumerate(code.split("\n"), 1)
    marked = [(number, line.rpartition("# ")[2]) for number, line in lines if "# " in line]
    assert [(each.frames[-1][1], each.package) for each in run(code).deprecation] == marked


def test_a_decorator_speaks_for_what_it_decorates(run):
    import typing_extensions

    with open(typing_extensions.__file__) as file:
        more = {"site-packages/typing_extensions.py": file.read()}
    decorated = "import typing_extensions as t\n@t.deprecated('gone')\ndef gone(): pass\n"
    more["site-packages/lib.py"] = decorated + "def inside(): gone()"
    code = f"{decorated}import lib; gone(); lib.inside()\nlib.gone()"
    (told,) = run(code, more=more.items()).deprecation
    assert (told.package, told.frames) == ("my-lib", [("scenario.py", 5)])


def test_a_warning_of_the_compiler_has_its_line(run):
    told = run("import helper", more=[("work/helper.py", "\n\nPATTERN = '\\d'")]).deprecation
    expected = [("python", [("helper.py", 3)])] if sys.version_info < (3, 12) else []  # then a SyntaxWarning
    assert [(each.package, each.frames) for each in told] == expected


def test_a_loop_is_bounded_and_hides_no_later_line(run):
    loop = "for i in range(5000): lib.old([i] * 300)"
    told = run(f"import lib, warnings\nwarnings.simplefilter('ignore')\n{loop}\nlib.old()")
    assert [each.frames[-1][1] for each in told.deprecation] == [3] * 5 + [4]
    assert max(len(each.message) for each in told.deprecation) < 700
    assert not told.deprecations_cut


def test_a_timed_run_stops_looking(run):
    told = run("import lib\nfor i in range(5000): lib.forgets()\nlib.old()", is_timed=True)
    assert ([each.message for each in told.deprecation], told.deprecations_cut) == (["forgets"], [True])
