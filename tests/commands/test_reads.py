"""A script asks for a file, a folder or a variable that did not come into the sandbox."""

import re

import pytest

LIBRARY = """
import glob, os
def load(path):
    return os.path.exists(path) and open(path).read()
def find(pattern):
    return glob.glob(pattern)
class gfile:
    glob = len  # native code
def configure():
    return os.environ.get("OF_THE_LIBRARY"), os.path.exists("library.cfg"), glob.glob("*.cfg")
configure()
"""
START = """
import glob, importlib, multiprocessing, os, pathlib, shutil, subprocess, sys, tempfile, threading
import tensorflow as tf
from pathlib import Path
def quietly(action, *arguments):
    try:
        action(*arguments)
    except (OSError, KeyError, ImportError):
        pass
def apart(kind, action, *arguments):
    worker = kind(target=lambda: action(*arguments))
    worker.start()
    worker.join()
"""
# Each is a statement, the file that exists outside, and how the gap names it.
FILES = [
    ("glob.glob('a/*.json')", "a/1.json", "a/"),
    ("glob.glob('*.csv')", "b.csv", "b.csv"),
    ("list(Path('c').glob('*'))", "c/1", "c/"),
    ("list(Path(__file__).parent.rglob('*.npy'))", "d/1.npy", "d/1.npy"),
    ("(Path(__file__).resolve().parent / 'e' / 'x').exists()", "e/x", "e/"),
    ("quietly(lambda: list(Path('f').iterdir()))", "f/1", "f/"),
    ("list(os.walk('g'))", "g/1", "g/"),
    ("quietly(os.listdir, 'h')", "h/1", "h/"),
    ("quietly(os.stat, os.path.join(os.getcwd(), 'i'))", "i/1", "i/"),
    ("quietly(open, 'j.txt')", "j.txt", "j.txt"),
]
MORE_FILES = [
    ("tf.load('k.bin')", "k.bin", "k.bin"),
    ("tf.find('l/*.bin')", "l/1.bin", "l/"),
    ("quietly(importlib.import_module, 'm' + 'm')", "mm.py", "mm.py"),
    ("os.path.exists(os.path.expanduser('~/n.txt'))", "../home/n.txt", "~/n.txt"),
    ("os.path.isdir('../o')", "../o/1", "../o/"),
    ("os.path.exists('HERE/private/p.txt')", "private/p.txt", ".../p.txt"),
    ("apart(threading.Thread, os.path.exists, 'q')", "q", "q"),
    ("apart(multiprocessing.Process, os.path.exists, 'r')", "r", "r"),
    ("os.makedirs('s', exist_ok=True); os.listdir('s')", "s/1", "s/1"),
    ("tf.gfile.glob('u/*')", "u/1", "u/"),
]
VARIABLES = [
    "os.environ.get('V0')",
    "os.getenv('V1')",
    "'V2' in os.environ",
    "quietly(lambda: os.environ['V3'])",
    "os.path.expandvars('$V4/x')",
    "apart(threading.Thread, os.getenv, 'V5')",
    "apart(multiprocessing.Process, os.getenv, 'V6')",
    "subprocess.run([sys.executable, '-c', 'import os; os.getenv(\"V7\")'])",
    "env = dict(os.environ); env.get('V9')",
    "subprocess.run('test -z \"$V8\"', shell=True)",
]
ORDINARY = """
os.environ["HOME"], os.getenv("PATH"), os.getenv("TERM"), os.getenv("NOWHERE"), dict(os.environ)
os.environ.setdefault("V0", "1")
if "V1" not in os.environ:
    os.environ["V1"] = "1"
os.environ.pop("V2", None), os.getenv("V2")
tf.configure(), tempfile.gettempdir(), shutil.which("a"), Path("a").resolve()
os.path.exists("nowhere"), glob.glob("*.nothing"), os.path.exists("/etc/passwd")
if not os.path.isdir("out"):
    os.makedirs("out")
Path("out/new.txt").write_text("")
os.listdir("out"), glob.glob("out/*.txt")
shutil.rmtree("old", ignore_errors=True)
if not os.path.exists("log.txt"):
    open("log.txt", "w").close()
os.remove("log.txt")
if not os.path.exists("native.bin"):
    os.system("touch native.bin")
quietly(importlib.import_module, "no_such_module")
"""
UNCHANGED = """
import inspect, io, pickle, traceback, warnings
for action in (open, os.stat, os.listdir, os.mkdir):
    try:
        action("no/such")
    except OSError:
        assert len(traceback.extract_tb(sys.exc_info()[2])) == 1, action
assert inspect.isfunction(vars(Path)["glob"]), "an old trio checks this"
assert list(inspect.signature(os.stat).parameters) == ["path", "dir_fd", "follow_symlinks"]
assert os.stat in os.supports_dir_fd and open is io.open and pickle.loads(pickle.dumps(os.stat)) is os.stat
class Holder:
    stat = os.stat
Holder().stat(".")
if sys.version_info >= (3, 8):
    with warnings.catch_warnings(record=True) as seen:
        open("x", "wb", buffering=1).close()
    assert seen[0].filename == __file__
"""


def write(farm, *names):
    for name in names:
        (farm.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (farm.folder / name).write_text("1")


def named(answer, kind):
    texts = [gap["text"] for gap in answer["gaps"] if gap["kind"] == kind]
    return {re.search(r"(?:asks for|the variable) (.*), which", text)[1] for text in texts}


@pytest.fixture
def with_library(fresh_farm, own_index):
    own_index.add("tensorflow", "2.14.0", "2023-06-01", code=LIBRARY)
    fresh_farm.env |= {f"V{number}": "the-secret" for number in range(10)}
    fresh_farm.env |= {"OF_THE_LIBRARY": "1", "TERM": "dumb", "HOME": str(fresh_farm.folder.parent / "home")}
    return fresh_farm


# A timed run is observed in the way that Python 3.7 is.
@pytest.mark.parametrize("header", ["", 'metric = "wall"'])
def test_each_way_to_ask_is_a_gap_and_an_ordinary_script_has_none(with_library, header):
    farm = with_library
    write(farm, "library.cfg", "out/earlier.txt", "old/1", "log.txt", "native.bin", "other.py")
    for forms, variables in ((FILES, VARIABLES), (MORE_FILES, [])):
        write(farm, *(name for _, name, _ in forms))
        code = "\n".join([START, *(statement for statement, _, _ in forms), *variables])
        run = farm.one(code.replace("HERE", str(farm.folder)), "--repeat", "1", header=header)
        assert run["verdict"] == "pass", run["reason"]
        assert named(run, "file") == {shown for _, _, shown in forms}
        assert named(run, "variable") == {f"V{number}" for number in range(len(variables))}
        assert "the-secret" not in str(run) and farm.folder.parent.name not in str(run["gaps"])
    unchanged = UNCHANGED.partition("if sys.version_info")[0] if header else UNCHANGED
    run = farm.one(START + ORDINARY + unchanged, "--repeat", "1", header=header)
    assert (run["reason"], run["gaps"]) == ("exit 0", [])


@pytest.mark.slow
def test_a_search_names_the_folder_and_the_flag_brings_it_in(farm):
    code = "import glob, tensorflow as tf\nfor f in glob.glob('cases/*.json'):\n    assert tf.V < (2, 14), f"
    search = ("bisect", farm.script(code).name, "--tf", "2.13.1,2.14.0", "--json")
    write(farm, "cases/a.json")
    assert named(farm("matrix", *search[1:]).json, "file") == {"cases/"}
    assert "`--data cases`" in farm(*search).json["gaps"][0]["text"]
    found = farm(*search, "--data", "cases").json
    assert (found["gaps"], found["transitions"][0]["after"]) == ([], "2.14.0")


def test_a_stored_run_gets_its_gap_when_the_variable_is_set(farm):
    code = "import os, tensorflow as tf\nif os.environ.get('TOY_FAST') == '1':\n    assert tf.V < (2, 14)"
    assert farm.one(code)["gaps"] == []
    farm.env["TOY_FAST"] = "1"
    run = farm.one(code)
    assert run["reused"] and "`--env TOY_FAST`" in run["gaps"][0]["text"]
    assert "--env TOY_FAST" in (farm.results / "site/case/index.html").read_text()
    run = farm.one(code, "--env", "TOY_FAST")
    assert (run["verdict"], run["gaps"]) == ("fail", [])


@pytest.mark.slow
def test_explain_compare_and_exchange_have_the_gap(farm):
    code = "import os, tensorflow\nif os.getenv('FARM_ROLE') == 'write':\n    open('f', 'w').close()\n"
    script = farm.script(code + "print(1 + bool(os.getenv('TOY_FAST')))")
    farm.env["TOY_FAST"] = "1"
    explained = farm("explain", script, "--good", "2.13.1", "--bad", "2.14.0")
    assert "`--env TOY_FAST`" in explained.out.splitlines()[0]
    for command in ("compare", "exchange"):
        answer = farm(command, script, "--tf", "2.13.1,2.14.0", "--json").json
        assert (answer["conclusion"], named(answer, "variable")) == ("inconclusive", {"TOY_FAST"})


def test_an_imported_report_learns_nothing_of_the_host(farm):
    write(farm, "secret.txt")
    farm.env["TOKEN"] = "1"
    code = "import os\nos.getenv('TOKEN'), os.path.exists('secret.txt')"
    assert len(farm.one(code)["gaps"]) == 2
    assert farm.one(code, "--no-sandbox", header="imported = true")["gaps"] == []


def test_a_project_has_a_gap_only_for_what_stayed_out(with_library):
    farm, project = with_library, with_library.folder / "shop"
    write(farm, "shop/.env", "shop/tests/data/a.json", "fixtures/b.json")
    (project / ".gitignore").write_text(".env\n")
    asks = "glob.glob('tests/data/*'), glob.glob('*.json'), os.listdir('tests'), os.getenv('V0')\n"
    asks += "os.remove('tests/data/a.json'), os.path.exists('tests/data/a.json')\n"
    (project / "check.py").write_text(START + asks + "glob.glob('../fixtures/*'), tf.load('.env')")
    command = ("--project", "shop", "--command", "python check.py")
    (run,) = farm("run", *command, "--tf", "2.14.0", "--json").runs
    assert run["verdict"] == "pass", run["reason"]
    assert (named(run, "file"), named(run, "variable")) == ({"../fixtures/", ".env"}, {"V0"})
