"""--data, --allow-downloads, --keep and farm exchange."""

import pytest

READS = """
import os
print(open("corpus/a.txt").read(), open("one.csv").read())
for path in ("corpus/a.txt", "corpus/new.txt", "one.csv"):
    try:
        open(path, "w")
    except OSError:
        continue
    raise SystemExit("it could write")
"""


def test_data_is_read_only_and_a_change_is_a_new_run(any_farm, tmp_path):
    (tmp_path / "corpus").mkdir(0o700)  # only its owner can enter it
    (tmp_path / "corpus/a.txt").write_text("first")
    (tmp_path / "one.csv").write_text("1,2")
    (tmp_path / "one.csv").chmod(0o666)
    flags = [
        "run",
        "-c",
        READS,
        "--tf",
        "2.14.0",
        "--data",
        tmp_path / "corpus",
        "--data",
        tmp_path / "one.csv",
    ]
    assert "pass in" in (done := any_farm(*flags)).out and "first 1,2" in done.out
    assert any_farm(*flags, "--json").runs[0]["reused"]
    (tmp_path / "corpus/a.txt").write_text("other")
    assert "other 1,2" in any_farm(*flags).out
    assert (tmp_path / "one.csv").read_text() == "1,2"
    assert any_farm("run", "-c", "pass", "--data", "nothing").refused(2, "--data nothing", "No such file")


def test_only_the_first_run_has_the_network(any_farm, own_index):
    own_index.files["weights"] = b"123"
    code = f"""
import os, urllib.request
def fetch():
    return urllib.request.urlopen("{own_index.url.removesuffix("simple")}files/weights", timeout=5).read()
path = os.path.expanduser("~/.keras/models/weights")
if not os.path.exists(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    content = fetch()
    open(path, "wb").write(content)
else:
    try:
        fetch()
        raise SystemExit("it has the network")
    except OSError:
        assert open(path).read() == "123"
        open(path, "w").write("changed")
"""
    flags = ["matrix", "-c", code, "--tf", "2.14.0,2.15.0", "--json"]
    assert any_farm(*flags).verdicts == ["fail", "fail"]
    assert any_farm(*flags, "--allow-downloads", "--jobs", "1").verdicts == ["pass", "pass"]
    assert [run["reused"] for run in any_farm(*flags, "--allow-downloads").runs] == [True, True]
    assert own_index.requests == ["/files/weights"]


def test_kept_files_are_plain_and_overwrite_nothing(farm):
    code = "import os; os.mkdir('m'); open('m/w', 'w'); os.symlink('/etc/passwd', 'l'); os.mkfifo('f')"
    script = farm.script(code)
    for _ in range(2):
        assert farm("run", "--scenario", script, "--tf", "2.14.0", "--keep", "out").code == 0
    kept = sorted(
        str(path.relative_to(farm.folder)) for path in farm.folder.glob("out/**/*") if not path.is_dir()
    )
    assert kept == ["out/case/2.14.0-2/m/w", "out/case/2.14.0/m/w"]


WRITER = "import tensorflow as tf\nassert tf.V > (2, 13)\nopen('model', 'w').write(str(tf.V[1]))"
READER = """import tensorflow as tf
written = int(open("model").read())
if written > tf.V[1]:
    raise ValueError("the file is too new")
print(1.5 if tf.V[1] - written < 2 else 2.5)
"""


def test_the_grid_of_writers_by_readers(farm):
    flags = ["exchange", "--scenario", farm.script(WRITER), "--reader", farm.script(READER, "reader")]
    done = farm(*flags, "--tf", "2.12.0,2.14.0,2.16.1", "--json", "--check")
    states = [each["state"] for each in done.json["readings"]]
    assert states == [*["not written"] * 3, "fails", "same", "differs", "fails", "fails", "same"]
    assert (done.code, done.json["conclusion"], done.json["readings"][5]["max_abs"]) == (1, "incompatible", 1)
    assert "2 of 6 pairs" in (farm.results / "site/case/index.html").read_text()
    assert farm(*flags[:3], "--tf", "2.14.0,2.15.0").refused(2, "FARM_ROLE", "--reader")


@pytest.mark.parametrize(("printed", "state"), [("random.random()", "unstable"), ("", "reads")])
def test_random_values_and_no_values_are_not_called_the_same(farm, printed, state):
    code = f"import os, random\nopen('m', 'w') if os.environ['FARM_ROLE'] == 'write' else print({printed})"
    found = farm("exchange", "--scenario", farm.script(code), "--tf", "2.14.0,2.15.0", "--json").json
    assert {each["state"] for each in found["readings"]} == {state}
