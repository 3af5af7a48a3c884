"""No private value or path reaches the site, Markdown, an export, a repeat command or the database."""

import csv
import html
import io
import re
import shlex
import shutil
import sqlite3
import tarfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import farm as api

TWO = ("--tf", "2.15.0,2.16.1")
SETTINGS = {
    ".env": """
export API_KEY=made-up-value-4711-with-a-long-tail-qzjx  # a comment
DB_PASSWORD='sw&rd <fish>/é'
PIN=90417
WORKERS=31337
STAGE=test
KERAS_BACKEND=jax
CERT="first-line-zzyq
second-line-vvxk"
""",
    ".env.local": "DATABASE_URL=postgres://zelda:hunter2xq@db.wwhost.example/shop",
    "local.json": '{"customer": {"name": "Umbrellacorp"}}',
}
TESTS = """
import json, re, shlex, urllib.parse
import pytest, tensorflow as tf
words = shlex.split(open(".env").read() + open(".env.local").read(), comments=True)
env = dict(word.split("=") for word in words if "=" in word)

@pytest.mark.parametrize("key", [env["API_KEY"], env["DB_PASSWORD"]])
def test_login(key):
    print(env, json.dumps(env), urllib.parse.quote(key), open("local.json").read(), env["CERT"])
    print(urllib.parse.urlsplit(env["DATABASE_URL"]).password, env["API_KEY"][:13])
    assert tf.V < (2, 16) or key + key == "other"

def test_long():
    assert tf.V < (2, 16), "x " * 110 + env["API_KEY"]
"""
PIECES = (
    "made-up",
    "4711",
    "qzjx",
    "fish",
    "90417",
    "zzyq",
    "vvxk",
    "hunter2",
    "zelda",
    "wwhost",
    "Umbrella",
)


def published(farm):
    """All that is meant for other people, by where it is."""
    assert farm("report").code == 0
    site = [path for path in (farm.results / "site").rglob("*") if path.is_file() and path.suffix != ".png"]
    texts = {str(path): html.unescape(path.read_text()) for path in site}
    texts |= {
        f"{path} as text": BeautifulSoup(path.read_text(), "html.parser").text
        for path in site
        if path.suffix == ".html"
    }
    texts |= {form: farm("export", "--format", form).out for form in ("junit", "markdown", "csv")}
    for name in {row["scenario"] for row in csv.DictReader(io.StringIO(texts["csv"]))}:
        texts[name] = farm("results", "show", name, "--markdown").out
    assert all(texts.values())
    return texts


def stored(farm):
    with closing(sqlite3.connect(farm.results / "farm.db")) as database:
        tables = ("scripts", "runs", "logs", "results", "documents", "files")
        cells = [
            cell for table in tables for row in database.execute(f"SELECT * FROM {table}") for cell in row
        ]
    for cell in [cell for cell in cells if isinstance(cell, bytes)]:
        with suppress(zlib.error):
            cells.append(zlib.decompress(cell))
    return {"the database": " ".join(map(str, cells))}


def assert_absent(pieces, texts):
    """A piece counts where it is not a part of a digest or a measurement."""
    for where, text in texts.items():
        for piece in pieces:
            pattern = rf"(?<![\da-f.]){piece}(?![\da-f.])" if piece.isdigit() else re.escape(piece)
            found = re.search(pattern, text)
            assert not found, f"{where}: {text[max(0, found.start() - 80) : found.end() + 80]}"


def test_the_settings_of_a_project_stay_private_also_after_they_are_gone(farm, tmp_path):
    farm.env["FARM_EXTRA_INDEX"] = farm.env.pop("FARM_INDEX")
    shop = tmp_path / "secret-client" / "shop"
    shop.mkdir(parents=True)
    for name, text in {**SETTINGS, "test_shop.py": TESTS}.items():
        (shop / name).write_text(text)
    done = farm("bisect", "--project", shop, *TWO, "--markdown", "--", "-o", "token=made-up-4713")
    assert "2.16.1" in done.out and "test_login[${API_KEY}]" in done.out.replace("\\", ""), (
        done.out + done.err
    )
    for name in SETTINGS:
        (shop / name).unlink()
    shutil.rmtree(farm.results / "site")
    texts = published(farm)
    assert_absent([*PIECES, "secret-client"], {**texts, "--markdown": done.out})
    assert_absent(PIECES[2:], stored(farm))
    logs = " ".join(text for where, text in texts.items() if "/runs/" in where)
    for shown in (
        "'WORKERS': '31337'",
        "'KERAS_BACKEND': 'jax'",
        "'STAGE': '${STAGE}'",
        "test session starts",
    ):
        assert shown in logs


def test_a_command_keeps_its_names_and_can_be_repeated(farm):
    farm.env["FARM_EXTRA_INDEX"] = farm.env.pop("FARM_INDEX")
    (shop := farm.folder / "shop").mkdir()
    (shop / "check.py").write_text(
        "import os, sys, tensorflow as tf\n"
        "assert len(os.environ['TOKEN']) == len(sys.argv[2]) == 18\n"
        "assert tf.V < (2, 16), (os.environ['TOKEN'], sys.argv)\n"
    )
    command = "TOKEN=made-up-value-4713 N=3 python check.py --licence made-up-value-4714"
    comment = farm("bisect", "--project", shop, *TWO, "--command", command, "--markdown").out
    (repeat,) = re.findall(r"(?m)^farm bisect .*", comment)
    assert "--project shop --command 'TOKEN=${TOKEN} N=3 python check.py --licence ${LICENCE}'" in repeat
    assert_absent(["made-up", str(farm.folder)], {**published(farm), "comment": comment})
    again = farm(*shlex.split(repeat)[1:], "--json", TOKEN="a" * 18, LICENCE="b" * 18).json
    assert [point["verdict"] for point in again["points"]] == ["pass", "fail"]


def test_a_header_keeps_its_names_and_the_known_settings(farm):
    script = farm.script(
        "import os, tensorflow as tf\nprint('the test will pass')\n"
        "assert tf.V < (2, 16), os.environ['HF_TOKEN']",
        header="""env = { HF_TOKEN = "made-up-value-4712", MODE = "pass", KERAS_BACKEND = "jax", N = 3 }
        source = "https://tracker.example/Zq81kkPw02xx/12" """,
    )
    found = farm("bisect", script, *TWO, "--json").json
    commands = found["transitions"][0]["reproduce"]
    assert 'HF_TOKEN="${HF_TOKEN}" MODE="${MODE}" KERAS_BACKEND=jax N=3 uv run' in commands[1]
    comment = farm("bisect", script, *TWO, "--markdown").out
    assert "--scenario repro.py --tf 2.15.0,2.16.1 --runtime local --env HF_TOKEN --env MODE" in comment
    assert "Set your own in the shell first: `HF_TOKEN`, `MODE`." in comment
    blame = farm("blame", script, "--good", "2.15.0", "--bad", "2.16.1", "--markdown").out
    texts = {**published(farm), "commands": " ".join(commands), "comment": comment, "blame": blame}
    assert_absent(["made-up", "Zq81", 'MODE = "pass"', "MODE=pass", str(farm.folder)], texts)
    assert "the test will pass" in texts["junit"] and ",pass," in texts["csv"]


def test_env_passes_a_value_that_is_neither_stored_nor_published(farm):
    code = "import os, tensorflow as tf\nprint('hello', os.environ['WHO'] if tf.V > (2, 16) else 'nobody')"
    words = ("bisect", farm.script(code), *TWO, "--env", "WHO", "--match", r"hello made-\w+", "--json")
    first, again = (farm(*words, WHO="made-up-value-4715").json for _ in range(2))
    for found in (first, again):  # a stored run is judged on what it really printed
        assert [point["verdict"] for point in found["points"]] == ["pass", "fail"]
    assert again["executed"] == 0
    compared = farm("compare", "case.py", *TWO, "--env", "WHO", "--markdown", WHO="made-up-value-4715").out
    assert "hello ${WHO}" in compared and "--env WHO" in compared
    assert_absent(["made-up", "4715"], {**published(farm), **stored(farm), "compare": compared})
    changed = farm(*words, WHO="another").json
    assert changed["executed"] and {point["verdict"] for point in changed["points"]} == {"pass"}


def test_a_triage_comment_has_no_value_from_env(farm):
    (farm.folder / "report.md").write_text(
        "TensorFlow version: 2.16.1\n\n```python\nimport os\nimport tensorflow as tf\n"
        "if tf.V > (2, 16):\n    raise ValueError('the server refused ' + os.environ['WHO'])\n```\n\n"
        "```\nValueError: the server refused\n```\n"
    )
    done = farm("triage", "report.md", "--env", "WHO", "--no-sandbox", "--json", WHO="made-up-value-4716")
    (report,) = done.json["reports"]
    assert report["status"] == "still broken" and "--env WHO" in report["comment"]
    assert_absent(["made-up"], {"comment": report["comment"], **stored(farm)})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("NOT_SET", "is not set"),
        ("A=made-up", "only the name"),
        ("PYTHONPATH", "farm sets PYTHONPATH itself"),
    ],
)
def test_a_wrong_env_is_refused(farm, name, words):
    done = farm("run", "-c", "import tensorflow", "--tf", "2.15.0", "--env", name)
    assert done.refused(2, "--env", words) and "made-up" not in done.err


def test_only_the_operator_can_give_env(farm, monkeypatch):
    (farm.folder / "farm.toml").write_text('env = ["HOME"]')
    assert farm("run", "-c", "import tensorflow").refused(2, "unknown key 'env'")
    monkeypatch.chdir(farm.folder.parent)
    with pytest.raises(api.FarmError, match="NOT_SET"):
        api.matrix(code="import tensorflow", env="NOT_SET")


def test_what_an_earlier_release_stored_and_drew_is_cleaned_without_its_settings(farm):
    with tarfile.open(Path(__file__).parents[1] / "store/formats/2-with-secrets.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(farm.folder)
    assert "swordfish" in (farm.results / "site/shop/index.html").read_text()
    texts = published(farm)
    assert farm("export", "--format", "parquet", "--out", "all.parquet").code == 0
    texts["parquet"] = pd.read_parquet(farm.folder / "all.parquet").to_csv()
    found = farm("results", "show", "header", "--json").json
    texts["commands"] = " ".join(found["transitions"][0]["reproduce"])
    assert_absent(["made-up", "qzjx", "swordfish", "MODE=fast"], texts)
    assert "ValueError: the server refused" in texts["shop"] and "KERAS_BACKEND=jax" in texts["header"]
