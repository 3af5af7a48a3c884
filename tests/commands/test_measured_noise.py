"""What counts as a change of values, what is noise, and what is a gap, through the commands."""

import json
import sqlite3
import zlib

import pytest

from tests.support.clones import Repository

TWO = ("--tf", "2.14.0,2.15.0")
START = "import tensorflow as tf\nnew = tf.V >= (2, 15)\n"

# What the script prints on the old release and on the new one.
CHANGES = {
    "dotted_date": ("due 02.01.2024", "due 01.02.2024"),
    "date": ("due 2024-02-29", "due 2024-03-02"),
    "network": ("network 192.168.0.0/24", "network 10.0.1.0/24"),
    "version": ("resolved: 1.9.3", "resolved: 2.0.0rc1"),
    "path": ("/usr/share/a", "/usr/share/b"),
    "id": ("id 6ba7b810-9dad-11d1-80b4-00c04fd430c8", "id 6ba7b811-9dad-11d1-80b4-00c04fd430c8"),
    "empty_field": ("a,b,c\n1,,2", "a,b,c\n1,2,"),
    "tiny": ("p-value 3e-12", "p-value -9e-09"),
    "fields": ("1,234.5", "1,234.51"),
    "duration": ("timeout 30 s", "timeout 60 s"),
}
WRITES = """
import gzip, logging, os, pickle, struct, tarfile, time, zipfile
loss = 9.9 if new else 0.25
os.makedirs("out/deep"); os.mkdir(".results")
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s",
                    handlers=[logging.StreamHandler(), logging.FileHandler("run.log")])
logging.info("%s %.4f", "loss", loss)
print(f"took {time.time() - time.time():.2f} s, due", "2024-03-02" if new else "2024-02-29")
for name in ("out.csv", "out/deep/a.json", ".results/a"):
    open(name, "w").write(str(loss))
open("raw.bin", "wb").write(struct.pack("dd", time.time(), loss))
open("a.pkl", "wb").write(pickle.dumps({"loss": loss}))
with gzip.open("a.gz", "wt") as file: file.write(str(loss))
with zipfile.ZipFile("a.zip", "w") as archive: archive.write("out.csv")
with tarfile.open("a.tar.xz", "w:xz") as archive: archive.add("out.csv")
open("appears" if new else "goes", "w").close()
if new: os.remove("input.txt")
"""


def compare(farm, code, *flags, header=""):
    return farm(
        "compare", "--scenario", farm.script(START + code, header=header), *TWO, "--json", *flags
    ).json


def test_whatever_is_steady_in_each_release_is_a_value(farm):
    (farm.folder / "input.txt").write_text("1")
    texts = "".join(f"open({name!r}, 'w').write({sides!r}[new])\n" for name, sides in CHANGES.items())
    found = compare(farm, texts + WRITES, header='files = ["input.txt"]')
    assert (found["conclusion"], found["gaps"]) == ("differs", [])
    assert {each["name"] for each in found["differences"]} == {
        *CHANGES,
        *("stdout", "stderr", "run.log", "out.csv", "out/deep/a.json", ".results/a", "raw.bin", "a.pkl"),
        *("a.gz", "a.zip:out.csv", "a.tar.xz:out.csv", "appears", "goes", "input.txt"),
    }


NOISE = """
import datetime, gzip, json, logging, os, pickle, secrets, struct, sys, tempfile, time, uuid, zipfile
start = time.perf_counter()
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s",
                    handlers=[logging.StreamHandler(sys.stdout), logging.FileHandler("run.log")])
tf.fit()
logging.info("loss %.4f", 0.25)
time.sleep(0.1 * new)
spent = time.perf_counter() - start
now = datetime.datetime.now()
print(f"fit: {spent:.1f}", "with", tf.__version__, "from", tf.__file__)
print(f"{1000000.002 if new else 1000000.001:,.3f}", [tf.scalar(1.5)], [1.0, 3e-12 * new], 1e-17 * new)
print(now, now.date(), now.strftime("%H:%M"), time.ctime(), int(time.time()))
print(repr(now), now + datetime.timedelta(hours=1))
print(object(), id(object()), uuid.uuid4(), "run", secrets.token_hex(4), tempfile.mkdtemp())
json.dump({"library": tf.__version__, "seconds": spent, "at": time.time(), "loss": 0.25}, open("a.json", "w"))
open(f"run_{now:%Y%m%d_%H%M%S}.csv", "w").write(f"step,seconds,loss\\n1,{spent},0.25\\n")
open(f"model-{tf.__version__}.bin", "wb").write(tf.__version__.encode() + struct.pack("dd", time.time(), 1))
open(os.path.join(tempfile.mkdtemp(dir="."), f"{uuid.uuid4()}.txt"), "w").write("1")
open("a.pkl", "wb").write(pickle.dumps({"version": tf.__version__, "loss": 0.25 + 1e-9 * new}))
with gzip.open("a.gz", "wt") as file: file.write("0.25")
with zipfile.ZipFile("a.zip", "w") as archive: archive.write("a.json")
open("large.bin", "wb").write(bytes(17 << 20))
"""
LIBRARY = """
import logging, os, sys, time, warnings
NEW = V >= (2, 15)
if NEW:
    print("Using the new back end")

class scalar(float):
    def __repr__(self):
        return f"np.float32({float(self)})" if NEW else str(float(self))

def fit():
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    os.write(2, f"{now}.123456: I tensorflow/core/port.cc:{110 + NEW}] oneDNN is on\\n".encode())
    os.write(2, b"To enable the following instructions: AVX2 FMA, rebuild TensorFlow.\\n" * NEW)
    logging.getLogger("tensorflow").warning("loss scale %d\\nis used", 1 + NEW)
    if NEW:
        print("[tensorflow] INFO: a new optimizer")
        print("with more threads", file=sys.stderr)
        warnings.warn("loss is deprecated", FutureWarning, stacklevel=2)
    bar = "\\x1b[1m1/1\\x1b[0m ━━━━━━ 0s 9ms/step" if NEW else "1/1 [======] - 0s 52ms/step"
    print(f"Epoch 1/1\\n\\r{bar} - loss: 0.25")
"""


def test_an_ordinary_script_is_the_same_and_has_no_gap(fresh_farm, own_index):
    for version in ("2.14.0", "2.15.0"):
        own_index.add("tensorflow", version, "2023-01-01", code=LIBRARY)
    found = compare(fresh_farm, NOISE)
    assert (found["conclusion"], found["gaps"]) == ("same", []), found
    notes = "\n".join(found["notes"])
    assert all(
        words in notes for words in ("a version differs", "`np.float32(1.5)`", "own logs", "progress bars")
    )
    assert found["atol"] == 1e-14


def test_results_that_vary_stay_unstable_beside_noise(farm):
    results = {
        "loss": "f'took {time.time() - start:.2f} s, loss {random.random()}'",
        "digest": "hashlib.sha256(os.urandom(8)).hexdigest()",
        "count": "f'id {random.randrange(10**5)}'",
        "moment": "time.ctime(random.randrange(10**9))",
        "long": "f'time {100 + random.random()} s'",
    }
    code = "import hashlib, os, random, time\nstart = time.time()\n"
    code += "".join(f"open({name!r}, 'w').write({text})\n" for name, text in results.items())
    script = farm.script(code)
    done = farm("compare", "--scenario", script, *TWO)
    assert done.code == 3 and "differ from run to run" in done.out
    page = (farm.results / "site").glob("**/index.html")
    text = "".join(each.read_text() for each in page)
    assert all(f"<b>{name}</b> equal" not in text and f"<b>{name}</b>" in text for name in results)


def test_what_was_not_compared_is_a_gap_in_every_answer(farm):
    code = """
import random
print(*range(2000), sep="\\n")
print("['a' 'b' ... 'z']")
print(f"latency {random.random() / 100} ms")
open("large.bin", "wb").write(bytes(17 << 20) + bytes([new]))
"""
    flags = ("--scenario", farm.script(START + code), "--output", "4K")
    done = farm("compare", *flags, *TWO)
    assert done.code == 3 and "inconclusive: not all could be compared" in done.out.splitlines()[0]
    for arguments in (("bisect", *TWO), ("blame", "--good", "2.14.0", "--bad", "2.15.0")):
        found = farm(*arguments, *flags, "--values", "--json").json
        assert found["conclusion"] == "inconclusive"
        assert {gap["kind"] for gap in found["gaps"]} == {"output", "shortened", "time", "unread_file"}


def test_exchange_has_the_same_noise_and_gaps(farm):
    code = """
import os, time, uuid
start = time.time()
if os.environ["FARM_ROLE"] == "write":
    open("model", "w").write("[1 2 ... 9]")
else:
    print(tf.__version__, uuid.uuid4(), time.time() - start, open("model").read())
"""
    found = farm("exchange", "--scenario", farm.script(START + code), *TWO, "--json").json
    assert (found["conclusion"], [gap["kind"] for gap in found["gaps"]]) == ("inconclusive", ["shortened"])
    assert {each["state"] for each in found["readings"]} == {"reads"}


def test_a_given_atol_is_for_every_number(farm):
    code = "print([1.0, 3e-12 * new], 1e-9 * new)"
    assert compare(farm, code)["differences"][0]["numbers"] == 1
    assert compare(farm, code, "--atol", "1e-14")["differences"][0]["numbers"] == 2
    assert compare(farm, code, "--atol", "1e-8")["conclusion"] == "same"


def test_runs_of_another_day_make_no_change(farm):
    code = "import time\nprint(time.strftime('%d %B %Y'), 1)"
    assert compare(farm, code)["conclusion"] == "same"
    (database,) = farm.results.glob("*.db")
    with sqlite3.connect(database) as store:
        for place, (seq, body) in enumerate(store.execute("SELECT seq, body FROM runs").fetchall()):
            run = json.loads(zlib.decompress(body)) | {"started": f"2024-05-0{place + 1}T10:00:00+00:00"}
            printed = f"0{place + 1} May 2024 1\n"
            store.execute(
                "UPDATE runs SET body = ? WHERE seq = ?", (zlib.compress(json.dumps(run).encode()), seq)
            )
            store.execute("UPDATE logs SET stdout = ? WHERE run = ?", (zlib.compress(printed.encode()), seq))
    store.close()
    found = compare(farm, code)
    assert (found["conclusion"], found["executed"]) == ("same", 4)
    assert compare(farm, code)["executed"] == 0


def test_equal_ends_do_not_hide_one_odd_patch(farm):
    code = "import tensorflow as tf\nprint(2.0 if tf.V == (2, 13, 1) else 1.0)"
    found = farm("bisect", "-c", code, "--values", "--tf", "2.13.0..2.14.0", "--json").json
    assert found["conclusion"] == "changes" and found["transitions"][0]["after"] == "2.13.1"


@pytest.mark.parametrize(
    ("axis", "ends"),
    [
        (("--axis", "dep"), ("1.1", "2.0")),
        (("--axis", "date", "--as-of", "2023-05-18..2023-05-22"), ("2023-05-19", "2023-05-20")),
    ],
)
def test_values_on_other_axes(farm, axis, ends):
    code = "import tensorflow, dep\nprint('dep', dep.__version__, [0.25, 1.0 * dep.V[0]])"
    found = farm("bisect", "-c", code, "--values", "--tf", "2.14.0", *axis, "--json").json
    assert [(step["before"], step["after"]) for step in found["transitions"]] == [ends]


def test_values_along_commits_and_into_a_merge(fresh_farm, tmp_path):
    clone = Repository(tmp_path / "clone")
    start = clone.commit("Start", "v1", __init__="LOSS = 0.25")
    clone.git("checkout", "-q", "-b", "topic")
    guilty = clone.commit("Change the loss", __init__="LOSS = 9.9")
    clone.git("checkout", "-q", "main")
    clone.git("merge", "-q", "--no-ff", "-m", "Merge topic", "topic")
    search = ("bisect", "-c", "import lib; print(lib.LOSS)", "--values", "--package", "lib")
    done = fresh_farm(*search, "--repo", clone.folder, "--commits", "v1..main")
    assert f"{start[:10]}: 0.25" in done.out and f"{guilty[:10]}: 9.9" in done.out, done.out + done.err
