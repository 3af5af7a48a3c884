"""Compares what a command prints with a file in expected/. `make record` writes the files anew."""

import difflib
import json
import os
import re
import shlex
from pathlib import Path

import pytest

EXPECTED = Path(__file__).with_name("expected")
FLAG_OF_SUFFIX = {"json": ["--json"], "txt": [], "md": ["--markdown"]}

# What differs from one time or machine to the next, and the mark that takes its place.
MARKS = {
    r"127\.0\.0\.1:\d+": "<index>",
    r"\b(?!2023-)20\d\d-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(\+00:00|Z)?)?": "<now>",
    r"\b([0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{24}|[0-9a-f]{16})\b": "<id>",
    r'"[0-9a-f]{12}"': '"<id>"',
    r"\+own\.[0-9a-f]+": "+own.<id>",
    r"\b(3\.(?:9|1\d))\.\d+\b": r"\1.<patch>",
    r'("(?:wall|wall_s|cpu|cpu_s|peak_rss|peak_rss_bytes|seconds|import|rest)": )[\d.e-]+': r'\1"<measured>"',
    r'"order": \d+': '"order": "<order>"',  # the versions of one turn can come in any order
    r" in [\d.]+ s\b": " in <measured> s",
    r"\d+\.\d{10,}": lambda number: str(round(float(number[0]), 6)),
}


class Recorder:
    """Runs commands in one folder. It notes each difference, so that a test shows all of them."""

    def __init__(self, farm, name):
        self.farm, self.name = farm, name
        self.differences = []

    def write(self, path, text):
        (self.farm.folder / path).parent.mkdir(exist_ok=True)
        (self.farm.folder / path).write_text(text.lstrip())

    def record(self, command, suffixes="json txt md", label=""):
        """The first format makes the runs, and so has their number. The others find them stored."""
        for suffix in suffixes.split():
            arguments = [*shlex.split(command), *FLAG_OF_SUFFIX[suffix]]
            self.compare(f"{self.name}{label}.{suffix}", self.transcript(arguments))

    def transcript(self, arguments):
        done = self.farm(*arguments)
        out = done.out
        if out and "--json" in arguments:
            out = json.dumps(done.json, indent=1, sort_keys=True) + "\n"
        # The rest of stderr is progress.
        errors = "".join(re.findall(r"^(?:farm: |Error: |Traceback).*\n", done.err, re.MULTILINE))
        text = f"$ farm {shlex.join(arguments)}\n{out}{errors}[exit {done.code}]\n"
        text = text.replace(str(self.farm.folder), "<folder>")
        for pattern, mark in MARKS.items():
            text = re.sub(pattern, mark, text)
        return text

    def compare(self, filename, text):
        path = EXPECTED / filename
        if os.environ.get("RECORD"):
            path.write_text(text)
        old, new = path.read_text().splitlines(keepends=True), text.splitlines(keepends=True)
        self.differences += difflib.unified_diff(old, new, f"expected/{filename}", "printed now")

    def check(self):
        if self.differences:
            pytest.fail("".join(self.differences), pytrace=False)
