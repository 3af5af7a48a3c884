"""Inputs and results that are easy to overlook must not end in `same`."""

import re

TWO = ("--tf", "2.14.0,2.15.0", "--json")
RESULTS = """
import os, secrets, tempfile
import tensorflow as tf
new = tf.V >= (2, 15)
def write(name, text):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    open(name, "w").write(str(text))
write("seconds", 1711848600.25 + 3600 * new)
write("milliseconds", 1711848600000.0 + 3600000 * new)
write("../out/total", 1 + new)
write(os.path.join(tempfile.gettempdir(), "result.json"), 1 + new)

write("large_sum", 1711848576.0 + 128 * new)
write(os.path.join(tempfile.mkdtemp(), "scratch"), 1 + new)
name = "m" + secrets.token_hex(5)
write("plot.svg", f'<path id="{name}"/>\\n<use href="#{name}"/>\\n<g clip-path="url(#m{os.getpid():010})"/>')
info = "<< /A (a)\\n/B (b) >>" if new else "<< /A (a) /B (b)\\n>>"
write("plot.pdf", f"%PDF-1.4\\n{info}\\nxref\\n{100 + new:010} 00000 n \\nstartxref\\n{200 + new}\\n")
"""
INPUTS = """
import os, sqlite3, sys
import tensorflow
print({name: value for name, value in os.environ.items() if name.startswith("SHOP_")}, sys.stdin.read())
others = [name for name in os.environ if not name.startswith("OTHER_")]
print(sqlite3.connect("shop.db").execute("select name from sqlite_master").fetchall())
if os.path.exists("fresh.db"):
    os.remove("fresh.db")
sqlite3.connect("fresh.db").execute("create table rows (line text)")
"""


def test_dates_as_floats_and_files_in_the_temporary_folder_are_values(farm):
    found = farm("compare", farm.script(RESULTS), *TWO).json
    assert (found["conclusion"], found["gaps"]) == ("differs", [])
    changed = {each["name"] for each in found["differences"]}
    assert changed == {"seconds", "milliseconds", "../out/total", "../result.json"}


def test_piped_input_a_database_and_variables_with_one_start_are_gaps(farm):
    for name in ("shop.db", "fresh.db"):
        (farm.folder / name).touch()
    given = {"SHOP_MODE": "fast", "SHOP_KEY": "1", "OTHER_MODE": "1"}
    found = farm("compare", farm.script(INPUTS), *TWO, "--env", "SHOP_KEY", stdin="1,2\n", **given).json
    named = {re.search(r"(?:for|variable|its) (.*), which", gap["text"])[1] for gap in found["gaps"]}
    assert (found["conclusion"], named) == ("inconclusive", {"SHOP_MODE", "shop.db", "standard input"})


def test_a_script_with_a_tight_layout_is_shrunk(farm):
    code = "import tensorflow as tf, unittest\nunrelated = 1\nclass Case(unittest.TestCase):\n"
    code += "    def setUp(self): self.new = (2, 15)\n"
    code += "    def test_it(self): self.assertLess(tf.V, self.new)\nCase('test_it').debug()"
    farm("shrink", farm.script(code), "--tf", "2.15.0", "--good", "2.14.0", "--out", "small.py")
    small = (farm.folder / "small.py").read_text()
    assert "assertLess(tf.V" in small and "unrelated" not in small
