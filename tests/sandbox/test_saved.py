"""The arrays that a script saves: from its folder into the store."""

import numpy as np
import pytest

from farm.sandbox.guest.files import collect
from tests.support.arrays import saves

CHANGES = "import tensorflow as tf\n" + saves("out/a.npy", "1.0 if tf.V < (2, 15) else 1.5")


def test_saved_arrays_are_compared_also_in_reused_runs(any_farm):
    flags = ("-c", CHANGES, "--tf", "2.13.0,2.14.0,2.15.0", "--json")
    any_farm("run", *flags)  # these runs keep no arrays, so they must not be reused
    found = any_farm("compare", *flags).json
    (change,) = found["differences"]
    assert (change["after"], change["name"], change["max_abs"]) == ("2.15.0", "out/a.npy", 0.5)
    assert any_farm("compare", *flags).json == {**found, "executed": 0}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("open('a.npy', 'wb').write(bytes(17 << 20))", "over 16 MiB"),
        ("import os; os.symlink('scenario.py', 'a.npy')", "a.npy is a link"),
        ("import os; os.mkfifo('a.npy')", "special file"),
    ],
)
def test_what_cannot_be_kept_is_never_called_the_same(farm, code, words):
    done = farm("compare", "-c", f"print(1); {code}", "--tf", "2.13.0,2.14.0")
    assert done.code == 3 and words in done.out


def test_the_scripts_input_is_not_one_of_its_values(farm):
    np.save(farm.folder / "in.npy", [1.0])
    script = farm.script("import tensorflow", header='files = ["in.npy"]')
    assert "prints no values" in farm("compare", "--scenario", script, "--tf", "2.13.0,2.14.0").out


def test_linked_and_hidden_folders_are_not_entered(tmp_path):
    for name in ("outside/a.npy", "work/.cache/b.npz", "work/c.npz", "work/d.npy"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"123")
    (tmp_path / "work/link").symlink_to(tmp_path / "outside")
    assert list(collect(tmp_path / "work", {}, 6, 2, [])["files"]) == ["c.npz", "d.npy"]
    assert collect(tmp_path / "work/link", {}, 6, 2, [])["problem"] == "link"
    assert [collect(tmp_path / "work", {}, *most, [])["problem"] for most in ((5, 2), (6, 1))] == ["size"] * 2
