"""--seed, from outside the script."""

import pytest

from farm.store.database import Store

DRAWS = """
import os, random, subprocess, sys
print(random.random(), hash("text"))
subprocess.run([sys.executable, "-c", "import random; print(random.random())"])
for _ in range(2):
    if os.fork() == 0:
        print(random.random())
        os._exit(0)
    os.wait()
"""


def printed(farm, *arguments):
    done = farm("run", *arguments, "--json")
    with Store(farm.results) as store:
        return [store.run(run["id"]).outcome.stdout for run in done.runs]


def test_a_seed_repeats_and_is_part_of_the_key(any_farm):
    flags = ("-c", DRAWS, "--tf", "2.14.0", "--repeat", 2)
    plain, zero, one = (printed(any_farm, *flags, *seed) for seed in ([], ["--seed", 0], ["--seed", 1]))
    assert (len(set(plain)), len(set(zero)), len({*zero, *one})) == (2, 1, 2)
    assert zero[0].startswith("0.8444218515250481 ")  # as after random.seed(0)
    assert len(set(zero[0].splitlines()[-2:])) == 2  # each forked child has its own numbers
    assert printed(any_farm, *flags) == plain


def test_a_seed_imports_nothing(farm):
    flags = ("-c", "import sys; print(*sys.modules)", "--tf", "2.14.0")
    (plain,), (seeded,) = printed(farm, *flags), printed(farm, *flags, "--seed", 0)
    assert set(seeded.split()) - set(plain.split()) == {"_farm_seed"}


def test_a_release_that_cannot_be_seeded_runs_and_gets_a_note(farm):
    run = farm.one("import tensorflow", "--seed", 0)
    assert run["verdict"] == "pass" and "could not seed" in run["notes"][0]


def test_the_seed_is_advised_and_is_in_the_command(farm):
    flags = ("compare", "-c", "import random; print(random.random())", "--tf", "2.14.0,2.15.0", "--json")
    assert any("`random.seed(0)`" in note for note in farm(*flags).json["notes"])
    assert farm(*flags, "--seed", 0).json["conclusion"] == "same"
    assert "--seed 0" in farm(*flags[:-1], "--seed", 0, "--markdown").out


def test_no_command_that_would_run_without_the_seed_is_given(farm):
    code = "import tensorflow as tf; assert tf.V < (2, 15)"
    text = farm("bisect", "-c", code, "--tf", "2.14.0,2.15.0", "--seed", 3, "--markdown").out
    assert "--seed 3" in text and "uv run" not in text


@pytest.mark.parametrize(("numpy", "python"), [("1.17.5", "3.7"), ("2.3.5", "3.14")])
@pytest.mark.slow
def test_real_numpy(farm, numpy, python):
    del farm.env["FARM_INDEX"]
    code = "import numpy as np\nprint(np.random.rand(), *(np.random.default_rng().random() for _ in 'ab'))"
    flags = ("--package", "numpy", "--versions", numpy, "--python", python, "--seed", 0, "--repeat", 2)
    (text,) = set(printed(farm, "-c", code, *flags))
    legacy, first, second = text.split()
    assert legacy == "0.5488135039273248" and first != second
