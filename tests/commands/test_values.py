"""farm compare and --values, end to end on the toy index."""

import pytest

STEP = "import tensorflow as tf\nprint('loss', 0.5 if tf.V < (2, 15) else 0.75)"
RANDOM_LATER = "import random, tensorflow as tf\nprint(0.5 if tf.V < (2, 16) else random.random())"
FROM_DEP = "import tensorflow, dep\nprint([0.25, 1.0 * dep.V[0]])"


def steps(found):
    return [(step["change"], step["before"], step["after"]) for step in found["transitions"]]


def test_compare_groups_the_versions_and_is_free_the_second_time(farm):
    arguments = ("compare", "--scenario", farm.script(STEP), "--tf", "2.17.0,2.13.0,2.14.0,2.15.0")
    found = farm(*arguments, "--json").json
    assert (found["schema"], found["conclusion"], found["unstable"]) == (1, "differs", [])
    assert found["groups"] == [{"versions": ["2.13.0", "2.14.0"]}, {"versions": ["2.15.0", "2.17.0"]}]
    (change,) = found["differences"]
    shown = [change[key] for key in ("before", "after", "name", "max_abs", "max_rel")]
    assert shown == ["2.14.0", "2.15.0", "stdout", 0.25, 0.5]
    assert farm(*arguments, "--json").json == {**found, "executed": 0}

    done = farm(*arguments, "--check")
    assert (
        done.code == 1 and "change between 2.14.0 and 2.15.0" in done.out and "2.15.0: loss 0.75" in done.out
    )
    assert farm(*arguments, "--markdown").out.startswith("**The values change between 2.14.0 and 2.15.0.**")
    assert farm(*arguments, "--atol", "0.3", "--json").json["conclusion"] == "same"


def test_compare_along_a_dependency(farm):
    found = farm("compare", "-c", FROM_DEP, "--tf", "2.18.0", "--with", "dep=1.0,1.1,2.0", "--json").json
    assert (found["axis"], found["groups"]) == ("dep", [{"versions": ["1.0", "1.1"]}, {"versions": ["2.0"]}])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import tensorflow", "prints no values"),
        ("import tensorflow as tf\nprint(1)\nassert tf.V < (2, 15), 'no'", "the script fails on 2.15.0"),
    ],
)
def test_compare_is_inconclusive_without_values_from_every_version(farm, code, words):
    done = farm("compare", "-c", code, "--tf", "2.13.0,2.14.0,2.15.0")
    assert done.code == 3 and "inconclusive" in done.out and words in done.out


def test_a_shortened_array_is_a_gap(farm):
    found = farm("compare", "-c", "print('[0. 1. ... 9.]')", "--tf", "2.13.0,2.14.0", "--json").json
    assert found["conclusion"] == "inconclusive" and "`...` hides" in found["gaps"][0]["text"]


def test_bisect_names_the_release_and_blame_the_package(farm):
    found = farm("bisect", "-c", FROM_DEP, "--values", "--blame", "--json").json
    assert steps(found) == [("changed", "2.15.0", "2.16.1")]
    (culprit,) = found["transitions"][0]["blame"]["culprits"]
    assert (culprit["package"], culprit["before"], culprit["after"]) == ("dep", "1.1", "2.0")
    text = farm("bisect", "-c", FROM_DEP, "--values").out
    assert "the output changes in 2.16.1" in text and "2.16.1: [0.25, 2.0]" in text and "fixed" not in text

    done = farm("blame", "-c", FROM_DEP, "--values", "--good", "2.13.0", "--bad", "2.18.0")
    assert "cause: dep 1.1 -> 2.0" in done.out and "gives the values of the good one" in done.out


def test_randomness_is_one_change_and_not_many(farm):
    done = farm("bisect", "-c", RANDOM_LATER, "--values")
    assert "becomes unstable in 2.16.1" in done.out and "the output changes" not in done.out
    found = farm("compare", "-c", RANDOM_LATER, "--tf", "2.15.0,2.17.0,2.18.0", "--json").json
    assert (found["conclusion"], found["unstable"]) == ("unstable", ["2.17.0", "2.18.0"])


def test_without_the_flag_different_numbers_are_never_no_difference(farm):
    done = farm("bisect", "-c", STEP, "--tf", "2.14.0,2.15.0")
    assert "but the printed numbers differ" in done.out and "Add --values" in done.out
    found = farm("blame", "-c", STEP, "--good", "2.14.0", "--bad", "2.15.0", "--json").json
    assert found["conclusion"] == "inconclusive" and "Add --values" in found["notes"][-1]


@pytest.mark.parametrize(
    ("expected", "changes"), [("", ["changed", "changed"]), ('expected = "0.25"', ["introduced", "fixed"])]
)
def test_a_wrong_value_is_fixed_only_if_the_right_one_is_known(farm, expected, changes):
    code = "import tensorflow as tf\nprint(float('nan') if (2, 14) <= tf.V < (2, 16) else 0.25)"
    script = farm.script(code, header=f'symptom = {{ kind = "value", match = "nan" }}\n{expected}')
    found = farm("bisect", "--scenario", script, "--json").json
    assert steps(found) == [(changes[0], "2.13.0", "2.14.0"), (changes[1], "2.15.0", "2.16.1")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compare", "--tf", "2.14.0"], "only one environment"),
        (["compare", "--rtol", "-1"], "--rtol"),
        (["compare", "--atol", "nan"], "--atol"),
        (["compare", "--seed", "x"], "--seed"),
        (["bisect", "--rtol", "1e-3"], "add --values"),
        (["bisect", "--values", "--match", "x"], "--match"),
        (["bisect", "--values", "--metric", "wall"], "--metric"),
    ],
)
def test_flags_that_make_no_sense_are_refused(farm, arguments, words):
    assert farm(*arguments, "-c", STEP).refused(2, words)
