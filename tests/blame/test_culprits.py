from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from farm.blame.culprits import find_culprits
from farm.blame.mixes import Installed, Swaps

NOISE = [f"lib{number}" for number in range(20)]
SUSPECTS = ("keras", "numpy", "lib5")


def side(version, names, **requires):
    needs = {
        name: {need: SpecifierSet(spec) for need, spec in each.items()} for name, each in requires.items()
    }
    return Installed(dict.fromkeys([*names, *NOISE], version), needs)


def blame(good, bad, fails, breaks=lambda mix: False):
    asked = []

    def oracle(mix):
        asked.append(mix)
        return "other" if breaks(mix) else "fail" if fails(mix) else "pass"

    found = find_culprits(Swaps(good, bad), lambda mixes: map(oracle, mixes), "tf", 1, SUSPECTS)
    assert len(asked) == len(set(asked))
    return found, asked


def test_a_dependency_is_named_not_the_subject():
    found, asked = blame(side("1", ["tf", "numpy"]), side("2", ["tf", "numpy"]), lambda mix: "numpy" in mix)
    assert (found.names, found.reverted) == (("numpy",), "pass")
    assert len(asked) <= 8


def test_causes_that_only_fail_together_are_named_together():
    found, _ = blame(side("1", ["tf"]), side("2", ["tf"]), lambda mix: {"lib3", "lib17"} <= mix)
    assert (found.names, found.together) == (("lib17", "lib3"), True)


def test_two_separate_causes_are_both_found():
    found, _ = blame(side("1", ["tf"]), side("2", ["tf"]), lambda mix: bool({"tf", "lib7"} & mix))
    assert (found.names, found.together, found.reverted) == (("tf", "lib7"), False, "pass")


def test_a_dependency_that_the_subject_forces_is_still_told_apart():
    good, bad = side("1", ["tf", "numpy"]), side("2", ["tf", "numpy"], tf={"numpy": ">=2"})
    assert blame(good, bad, lambda mix: "numpy" in mix)[0].names == ("numpy",)
    assert blame(good, bad, lambda mix: "tf" in mix)[0].names == ("tf",)


def test_pins_tie_keras_to_the_subject_but_a_passenger_is_cleared():
    good = side("1", ["tf", "keras", "board"], tf={"keras": "<2", "board": "<2"})
    bad = side(
        "2", ["tf", "keras", "board", "namex"], tf={"keras": ">=2", "board": ">=2"}, keras={"namex": ""}
    )
    found, asked = blame(good, bad, lambda mix: "keras" in mix, lambda mix: ("tf" in mix) != ("keras" in mix))
    assert (found.names, found.tied) == (("tf", "keras"), {"keras"})
    assert all("tf" in mix for mix in asked if "keras" in mix)


def test_a_fix_in_a_dependency_is_not_shared_with_a_subject_that_only_raised_its_minimum():
    good, bad = side("2", ["tf", "keras"], tf={"keras": ">=2"}), side("1", ["tf", "keras"])
    found, _ = blame(good, bad, lambda mix: "keras" in mix)
    assert (found.names, found.reverted) == (("keras",), "pass")
    assert blame(good, bad, {"tf", "keras"}.issubset)[0].names == ("tf", "keras")


def test_nor_with_a_package_that_only_the_old_subject_needs():
    good = side("2", ["tf", "keras", "numpy"], tf={"keras": ">=2"})
    bad = side("1", ["tf", "keras", "numpy"], tf={"numpy": "<2"})
    found, _ = blame(good, bad, lambda mix: "keras" in mix, lambda mix: "tf" in mix and "numpy" not in mix)
    assert (found.names, found.tied, found.reverted) == (("keras",), set(), "pass")


def test_a_package_that_appears_or_goes_can_be_the_cause():
    assert blame(side("1", ["tf"]), side("2", ["tf", "new"]), lambda mix: "new" in mix)[0].names == ("new",)
    assert blame(side("1", ["tf", "six"]), side("2", ["tf"]), lambda mix: "six" in mix)[0].names == ("six",)


def test_a_revert_that_fails_differently_verifies_nothing():
    found, _ = blame(
        side("1", ["tf"]),
        side("2", ["tf"]),
        lambda mix: "tf" in mix,
        lambda mix: "tf" not in mix and len(mix) > 9,
    )
    assert found.reverted == "other"


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sets(st.sampled_from(NOISE), min_size=1, max_size=3),
    st.lists(st.tuples(st.sampled_from(NOISE), st.sampled_from(NOISE)), max_size=12),
)
def test_the_causes_are_always_among_those_named(causes, pins):
    requires = {}
    for name, need in pins:
        requires.setdefault(name, {})[need] = ">=2"
    found, _ = blame(side("1", ["tf"]), side("2", ["tf"], **requires), causes.issubset)
    assert (set(found.names), found.reverted) == (causes, "pass")


def test_what_the_subject_drags_along_is_not_tried_part_by_part():
    bad = side("2", ["tf"], tf=dict.fromkeys(NOISE[:8], ">=2"))
    found, asked = blame(side("1", ["tf"]), bad, lambda mix: "tf" in mix)
    assert found.names == ("tf",)
    assert sum("tf" not in mix for mix in asked) == 2  # all that it drags along, and the revert


def turns_of(swaps, fails, width):
    """The culprits, and the groups of mixes that ran side by side."""
    turns = []

    def try_all(mixes):
        turns.append(mixes)
        return ["fail" if fails(mix) else "pass" for mix in mixes]

    return find_culprits(swaps, try_all, "tf", width, suspects=("lib1", "lib9")), turns


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.sampled_from(["tf", *NOISE]), min_size=1, max_size=3), st.booleans(), st.integers(2, 8))
def test_more_cores_change_no_answer(causes, all_are_needed, width):
    good, bad = side("1", ["tf"]), side("2", ["tf"], tf={"lib1": ">=2", "lib2": ">=2"})
    fails = causes.issubset if all_are_needed else causes.intersection
    found, turns = turns_of(Swaps(good, bad), fails, width)
    assert set(found.names) == causes and found.reverted == "pass"
    assert max(map(len, turns)) <= width


def test_the_subject_is_blamed_in_a_few_runs_however_much_it_drags_along():
    good, bad = side("1", ["tf"]), side("2", ["tf"], tf=dict.fromkeys(NOISE[:9], ">=2"))
    _, turns = turns_of(Swaps(good, bad), lambda mix: "tf" in mix, 2)
    assert len({mix for turn in turns for mix in turn}) <= 5


def test_a_usual_suspect_is_tried_before_the_rest_of_what_the_subject_drags_along():
    good, bad = side("1", ["tf"]), side("2", ["tf"], tf=dict.fromkeys(NOISE[:16], ">=2"))
    found, turns = turns_of(Swaps(good, bad), {"tf", "lib1"}.issubset, 2)
    assert found.names == ("tf", "lib1")
    assert len({mix for turn in turns for mix in turn}) <= 7


def test_a_usual_suspect_is_tried_alone_before_any_halving():
    found, turns = turns_of(Swaps(side("1", ["tf"]), side("2", ["tf"])), lambda mix: "lib9" in mix, 2)
    assert (found.names, found.reverted) == (("lib9",), "pass")
    assert len({mix for turn in turns for mix in turn}) <= 5
