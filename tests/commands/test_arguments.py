"""What follows `--` goes to the script."""

import shlex

SHOWS = "import sys, tensorflow\nraise ValueError(sys.argv[1:])"
KEY = "hf_Zq81kLmW0pXv77aBcD3e"


def test_each_set_of_arguments_has_its_own_results(farm):
    script = farm.script(SHOWS)

    def run(*arguments):
        (result,) = farm("run", script, "--tf", "2.14.0", "--json", "--", *arguments).runs
        assert result["signature"]["text"] == f"ValueError: {list(arguments)}"
        return result["scenario"], result["reused"]

    first, second = run("two words", "", "--tf", "--"), run("it's")
    assert first[0] != second[0] and not second[1]
    assert run("two words", "", "--tf", "--") == (first[0], True)


def test_the_files_that_they_name_come_along(farm, tmp_path):
    (far := tmp_path / "far.txt").write_text("far")
    for name in ("in", "out"):
        (farm.folder / name).mkdir()
    (near := farm.folder / "in/near.txt").write_text("near")
    code = "import sys, tensorflow\na, b, out = (word.split('=')[-1] for word in sys.argv[1:])\n"
    code += "open(out, 'w'); open(b, 'a').write('!')\nraise ValueError(open(a).read() + open(b).read())"
    words = (
        "run",
        farm.script(code),
        "--tf",
        "2.14.0",
        "--json",
        "--",
        far,
        "--b=in/near.txt",
        "out/new.txt",
    )
    done = farm(*words)
    assert (done.runs[0]["reason"], done.json["gaps"], near.read_text()) == (
        "ValueError: farnear!",
        [],
        "near",
    )
    far.write_text("new")
    assert farm(*words).runs[0]["reason"] == "ValueError: newnear!"
    with_data = farm(words[0], "--data", far, *words[1:])
    assert with_data.runs[0]["reason"] == "ValueError: newnear!" and "far.txt" not in with_data.err


def test_a_repeat_command_has_them_without_the_private_ones(farm):
    code = "import sys, tensorflow as tf\nprint(sys.argv)\nassert tf.V < (2, int(sys.argv[1]))"
    arguments = ("15", "a 'b'", "-k", KEY, "/srv/customer/x")
    done = farm("bisect", farm.script(code), "--tf", "2.14.0,2.15.0", "--markdown", "--", *arguments)
    ending = shlex.join(arguments[:3]) + ' "${VALUE_K}" "${ARGUMENT}"'
    assert f"python repro.py {ending}" in done.out and f" -- {ending}" in done.out, done.out
    pages = (path.read_text(errors="replace") for path in farm.results.glob("site/**/*") if path.is_file())
    assert not [text for text in (done.out, *pages) if KEY in text or "customer" in text]
