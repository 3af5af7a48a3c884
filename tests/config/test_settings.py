import pytest

from farm.config.settings import load_settings
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.model.units import GIB, MIB, parse_duration, parse_size


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    return tmp_path


@pytest.mark.parametrize("text", ["2g", "2G", "2GB", "2 GiB", "2gib", "2048m", "2.0 gb", "2Gi", 2 * GIB])
def test_sizes_as_people_type_them(text):
    assert parse_size(text) == 2 * GIB


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("1.5 min", 90), ("1h", 3600), ("250ms", 0.25)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace(" = ", "\u00a0=\u00a0").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(folder, save):
    (folder / "farm.toml").write_bytes(save('# café\ntf = ["2.10"]\n[limits]\nmemory = "2 GiB"\n'))
    settings = load_settings()
    assert (settings.file_select, settings.file_limits) == ({"tensorflow": ("2.10",)}, {"memory": 2 * GIB})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tf = [2.10]", 'write "2.10"'),
        ("python = 3.10", 'write "3.10"'),
        ("tf = [2.14.0]", "line 1"),
        ("tf = []", "empty"),
        ('scenaros = ["a"]', "did you mean scenarios"),
        ('[limits]\nmemry = "2g"', "did you mean memory"),
        ("[limits]\nmemory = 2", "give a unit"),
        ('[limits]\ntimeout = "soon"', "not a duration"),
        ("[limits]\ncpus = nan", "not a number of cores"),
        ("jobs = 0", "from 1 up"),
        ('runtime = "lxc"', "auto, docker, local"),
        ('limits = "2g"', "not a table"),
        ('cache-size = "1g"\ncache_size = "2g"', "the same key"),
        ('index = "http://localhost:99999/simple"', "65535"),
        pytest.param("jobs = " + "9" * 5000, "not valid TOML", id="5000 digits"),
    ],
)
def test_a_wrong_file_is_explained(folder, text, words):
    (folder / "farm.toml").write_text(text)
    with pytest.raises(InputError, match=r"^farm\.toml") as raised:
        load_settings()
    assert words in str(raised.value) and "\n" not in str(raised.value)


def test_flag_then_variable_then_header_then_file(folder, monkeypatch):
    (folder / "farm.toml").write_text('[limits]\nmemory = "1g"\ntimeout = 1\nprocesses = 10\noutput = "1k"')
    monkeypatch.setattr("os.environ", {"HOME": str(folder), "FARM_MEMORY": "3g", "FARM_TIMEOUT": "3"})
    scenario = Scenario("s", "", limits={"memory": 2 * GIB, "timeout": 2, "processes": 20})
    limits = load_settings({"memory": "4g"}).limits_for(scenario)
    assert (limits.memory, limits.timeout, limits.processes, limits.output) == (4 * GIB, 3, 20, 1024)


def test_a_header_cannot_pass_the_ceiling(folder):
    (folder / "farm.toml").write_text('[ceiling]\nmemory = "512m"')
    greedy = Scenario("s", "", limits={"memory": 100 * GIB, "timeout": 1e6})
    limits = load_settings().limits_for(greedy)
    assert (limits.memory, limits.timeout, limits.scratch) == (512 * MIB, 600, 256 * MIB)
    assert load_settings({"memory": "1g"}).limits_for(greedy).memory == GIB


def test_a_search_ignores_the_files_matrix(folder):
    (folder / "farm.toml").write_text('tf = "2.14"')
    settings = load_settings({"with": ["NumPy=1.26", "keras>=3"]})
    assert settings.selection(None, matrix=False) == {"numpy": ("1.26",), "keras": (">=3",)}
    assert settings.selection(None, matrix=True)["tensorflow"] == ("2.14",)


def test_another_subject_leaves_the_files_matrix_alone(folder):
    (folder / "farm.toml").write_text('tf = "2.14"\nscenarios = ["a"]')
    settings = load_settings({"package": "numpy"})
    assert (settings.selection(None, matrix=True), settings.scenarios) == ({"numpy": ("latest",)}, ())
    with pytest.raises(InputError, match="--versions"):
        load_settings({"package": "numpy", "tf": "2.14"})


@pytest.mark.parametrize(
    ("flag", "most", "too_much"),
    [
        ("timeout", "168h", "9999999h"),
        ("memory", "1024TiB", "99999999999t"),
        ("scratch", "1024TiB", "9" * 400),
        ("cache_size", "1024TiB", "1025t"),
        ("cpus", "4096", "9" * 400),
        ("processes", "1000000", "999999999"),
        ("jobs", "4096", "4097"),
        ("repeat", "100000", "999999999"),
        ("gpus", "4096", "9" * 5000),
    ],
    ids=lambda value: value[:12],
)
def test_every_amount_has_a_limit_that_the_refusal_states(flag, most, too_much):
    load_settings({flag: most})
    with pytest.raises(InputError) as raised:
        load_settings({flag: too_much})
    assert most in str(raised.value).replace(",", "").rpartition("'")[2]
