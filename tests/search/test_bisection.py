"""The search, against made-up histories. `History` explains the letters."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.model.errors import HostError
from farm.system.control import Progress
from tests.support.histories import BUG, CRASH, History, changes, line
from tests.support.simulation import FAMILIES, SEARCHES, score

quick = settings(derandomize=True, deadline=None, max_examples=120, database=None)
widths = st.integers(1, 6)


def steps(finding):
    return [(step.line, step.change, step.before, step.after) for step in finding.transitions]


@st.composite
def one_step(draw):
    old, new = draw(st.permutations(".F"))
    return old * draw(st.integers(1, 40)) + new * draw(st.integers(1, 40))


@quick
@given(one_step(), widths, st.data())
def test_one_transition_is_found_within_the_images_allowed(letters, width, data):
    history = History.of_minors(letters, width=width)
    versions = list(history.letters)
    history.built = data.draw(st.sets(st.sampled_from(versions)))
    reported = data.draw(st.none() | st.sampled_from([v for v in versions if history.letters[v] == "F"]))
    cached = set(history.built)
    finding = history.search(reported=reported)
    assert changes(finding) == history.scanned()
    assert len(history.built - cached) <= math.log2(len(letters)) + 4
    assert history.runs <= len(finding.points) + 9


@quick
@given(st.integers(1, 12), st.integers(1, 6), st.integers(1, 12), st.permutations(".F"), widths)
def test_a_window_is_found_although_the_ends_agree(before, wide, after, pair, width):
    history = History.of_minors(pair[0] * before + pair[1] * wide + pair[0] * after, width=width)
    assert changes(history.search()) == history.scanned()


@quick
@given(st.text(".Fso", min_size=1, max_size=25), widths)
def test_a_survey_equals_a_linear_scan(letters, width):
    history = History.of_minors(letters, named=True, width=width)
    assert changes(history.search(survey="minors")) == history.scanned()


@quick
@given(st.text(".Fsov", min_size=1, max_size=25), widths, st.booleans())
def test_whatever_is_claimed_is_true_and_a_repeat_is_free(letters, width, named):
    history = History.of_minors(letters, named=named, width=width)
    reported = next((v for v, letter in history.letters.items() if letter == "F"), None)
    history.named = named or reported is None
    finding = history.search(reported=reported)
    tested = {point.version for point in finding.points}
    assert set(changes(finding)) <= set(history.scanned())
    assert tested == set(history.stored)
    assert not tested & set(finding.inferred)
    for step in finding.transitions:
        assert all(history.letters[v] in "so" and v in tested for v in step.untestable)
    if finding.conclusion in ("always", "never"):
        assert tested == set(history.letters)
        assert {"always": ".", "never": "F"}[finding.conclusion] not in letters
    runs = history.runs
    assert history.search(reported=reported).transitions == finding.transitions
    assert history.runs == runs


def test_an_interrupted_search_carries_on():
    class Interrupted(History):
        left = 0

        def _run(self, version, number):
            self.left -= 1
            if self.left == 0:
                raise KeyboardInterrupt
            return super()._run(version, number)

    whole = History.of_minors("....FFFF.FFF.....")
    expected = whole.search()
    for stop in range(1, whole.runs):
        history = Interrupted.of_minors("....FFFF.FFF.....")
        history.left = stop
        with pytest.raises(KeyboardInterrupt):
            history.search()
        assert steps(history.search()) == steps(expected)
        assert history.runs == sum(map(len, history.stored.values())) <= whole.runs + 2


def test_it_starts_at_the_reported_version_and_finds_a_gap_one_minor_wide():
    finding = History.of_minors("..............FF.FFF...").search(reported="2.14.0")
    assert [after for _, _, after in changes(finding)] == ["2.14.0", "2.16.0", "2.17.0", "2.20.0"]
    assert min(finding.points, key=lambda point: point.order).version == "2.14.0"
    assert finding.symptom_origin == "learned at 2.14.0, the reported version"
    assert finding.inferred and set(finding.inferred.values()) == {"pass"}


@pytest.mark.parametrize("letters", [".Fv", ".Fo", "vF.", "..Fvv"])
def test_a_bug_in_one_release_is_confirmed_although_its_neighbour_fails_differently(letters):
    finding = History.of_minors(letters, named=True).search(survey="minors")
    assert finding.conclusion == "changes"
    assert all(step.confidence > 0.95 for step in finding.transitions if step.change != "changed")


def test_a_pass_hides_between_a_missing_api_and_the_bug():
    finding = History.of_minors("aaaa.FFFFFFFF..........").search()
    assert steps(finding) == [("main", "introduced", "2.4.0", "2.5.0"), ("main", "fixed", "2.12.0", "2.13.0")]
    assert any("Too old for the script" in note for note in finding.notes)


def test_a_release_that_removed_a_name_is_not_called_too_old():
    finding = History.of_minors("aFFaa").search()
    assert [note.split(":")[0] for note in finding.notes if note.startswith("Too")] == [
        "Too old for the script",
        "Too new for the script",
    ]


@pytest.mark.parametrize(
    ("letters", "conclusion"),
    [("aaa....", "never"), ("aaaFFFF", "always"), ("aaaa", "inconclusive"), ("ssss", "inconclusive")],
)
def test_a_missing_api_is_no_transition(letters, conclusion):
    finding = History.of_minors(letters).search()
    assert (finding.conclusion, finding.transitions) == (conclusion, ())


def test_a_name_that_goes_missing_after_a_pass_is_the_bug():
    finding = History.of_minors("aa...aaa..").search()
    assert changes(finding) == [("introduced", "2.4.0", "2.5.0"), ("fixed", "2.7.0", "2.8.0")]


def test_a_missing_name_at_the_reported_version_is_the_bug():
    assert changes(History.of_minors("aaa..").search(reported="2.1.0")) == [("fixed", "2.2.0", "2.3.0")]


def test_another_form_of_the_failure_is_no_fix():
    finding = History.of_minors(".....vvvFFFF").search()
    assert steps(finding) == [("main", "changed", "2.4.0", "2.5.0"), ("main", "changed", "2.7.0", "2.8.0")]
    finding = History.of_minors("...FFFooo").search(reported="2.4.0")
    assert [step.change for step in finding.transitions] == ["introduced", "changed"]


def test_untestable_releases_give_an_interval():
    (step,) = History.of_minors("....sosFFF").search().transitions
    assert (step.before, step.after, step.untestable) == ("2.3.0", "2.7.0", ("2.4.0", "2.5.0", "2.6.0"))


def test_no_answer_if_the_reported_version_cannot_be_tried_and_nothing_else_fails():
    assert History.of_minors("..s..").search(reported="2.2.0").conclusion == "inconclusive"


def test_a_host_failure_is_never_an_answer():
    with pytest.raises(HostError, match=r"2\.2\.0"):
        History.of_minors("..eFF").search()


def test_backports_are_followed_back():
    letters = {
        "2.0.0": "F",
        "2.0.1": "F",
        "2.1.0": "F",
        "2.1.1": "F",
        "2.2.0": "F",
        "2.2.1": "F",
        "2.2.2": ".",
    }
    letters |= {"2.3.0": "F", "2.3.1": ".", "2.3.2": ".", "2.4.0": ".", "2.4.1": "."}
    assert steps(History(letters).search()) == [
        ("main", "fixed", "2.3.0", "2.4.0"),
        ("2.2", "fixed", "2.2.1", "2.2.2"),
        ("2.3", "fixed", "2.3.0", "2.3.1"),
    ]


def test_a_bug_in_one_patch_is_found_from_the_report_or_a_full_survey():
    letters = {"2.0.0": ".", "2.1.0": ".", "2.1.1": "F", "2.1.2": ".", "2.2.0": "."}
    expected = [("2.1", "introduced", "2.1.0", "2.1.1"), ("2.1", "fixed", "2.1.1", "2.1.2")]
    assert steps(History(letters).search(reported="2.1.1")) == expected
    assert steps(History(letters).search(survey="all")) == expected
    assert "2.1.1" not in History(letters).search().inferred


def test_a_patch_stands_in_for_a_first_release_that_cannot_be_installed():
    finding = History({"2.0.0": ".", "2.1.0": "s", "2.1.1": ".", "2.2.0": "F"}).search()
    assert steps(finding) == [("main", "introduced", "2.1.1", "2.2.0")]


def test_nightlies_narrow_a_change_and_show_a_fix_that_is_not_released():
    letters = {"2.0.0": ".", "2.1.0": "F"}
    letters |= {f"2.1.0.dev202602{day:02}": ".F"[day >= 11] for day in range(1, 28)}
    letters |= {f"2.2.0.dev202604{day:02}": "F."[day >= 5] for day in range(1, 28)}
    assert steps(History(letters).search()) == [
        ("main", "introduced", "2.0.0", "2.1.0"),
        ("nightly", "introduced", "2.1.0.dev20260210", "2.1.0.dev20260211"),
        ("nightly", "fixed", "2.2.0.dev20260404", "2.2.0.dev20260405"),
    ]


def test_nightlies_that_miss_a_change_say_so():
    letters = {"2.0.0": ".", "2.1.0.dev20260201": "F", "2.1.0.dev20260202": "F", "2.1.0": "F"}
    (step,) = History(letters).search().transitions
    assert "do not show this change" in step.notes[0]


def test_a_long_axis_is_sampled_not_scanned():
    days = [
        f"{year}-{month:02}-{day:02}"
        for year in (2022, 2023)
        for month in range(1, 13)
        for day in range(1, 29)
    ]
    history = History({day: ".F"["2022-05-26" <= day < "2022-09-01"] for day in days})
    assert [after for _, _, after in changes(history.search(line(days)))] == [
        "2022-05-26",
        "2022-09-01",
    ]
    assert len(history.built) < 60


@pytest.mark.parametrize("seed", range(5))
def test_a_crash_that_is_certain_on_one_release_and_rare_on_the_next(seed):
    history = History.of_minors("aaaFF.......", rate={"2.4.0": 0.15}, bug=CRASH, seed=seed, width=2)
    finding = history.search()
    assert changes(finding) == [("fixed", "2.4.0", "2.5.0")]
    assert finding.transitions[0].confidence > 0.98


def test_one_failure_that_never_comes_again_is_inconclusive():
    history = History.of_minors("...F", rate=1.0)
    history({"2.3.0": 1})
    history.rate = 0.0
    assert history.search().conclusion == "inconclusive"


def test_repeat_is_a_floor():
    assert min(len(point.runs) for point in History.of_minors("...FFF").search(repeat=7).points) == 7


def test_flaky_histories_are_seldom_wrong():
    family = next(family for family in FAMILIES if family.name == "flaky 15-50%")
    ours, fixed = (score(family, SEARCHES[name], 60) for name in ("farm", "fixed 10"))
    assert ours.wrong <= 0.02 < fixed.wrong


def test_the_patches_of_several_minors_are_probed_in_one_round():
    rounds = []

    class Watched(History):
        def __call__(self, wanted):
            rounds.append(set(wanted))
            return super().__call__(wanted)

    letters = {"2.0.0": "F", "2.0.1": "F", "2.1.0": ".", "2.1.1": ".", "2.2.0": ".", "2.2.1": "."}
    assert changes(Watched(letters, width=2).search()) == [("fixed", "2.0.0", "2.1.0")]
    assert rounds[-1] == {"2.0.1", "2.1.1", "2.2.1"}


def test_the_main_line_is_announced_before_the_search_ends():
    history, announced = History.of_minors(".....FFFFFFFF..........", width=2), []

    class Listening(Progress):
        def settled(self, finding):
            announced.append((changes(finding), len(history.built)))

    history.progress = Listening()
    history.search()
    ((found, built),) = announced
    assert found == history.scanned() and built < len(history.built) - 3


@pytest.mark.parametrize("bug", [BUG, CRASH])
def test_idle_cores_build_only_what_the_search_goes_on_to_run(bug):
    letters = {f"2.{minor}.{patch}": "F."[minor > 2] for minor in range(6) for patch in range(2)}
    history = History(letters, width=16, bug=bug)
    history.search()
    assert history.prefetched and set(history.prefetched) <= set(history.stored)


def test_a_change_between_two_releases_that_cannot_be_tested_is_found():
    history = History.of_minors("...FFFFsFF.s..........s")
    assert changes(history.search()) == history.scanned()


def test_many_cores_test_the_built_releases_side_by_side():
    history = History.of_minors(".....FFFFFFFF.FF.......", width=16)
    history.built = set(history.letters)
    assert changes(history.search(reported="2.6.0")) == history.scanned() and len(history.turns) <= 4


def test_a_reported_nightly_is_searched_although_all_releases_pass():
    letters = {"2.0.0": ".", "2.1.0.dev1": ".", "2.1.0.dev2": "F", "2.1.0.dev3": ".", "2.1.0": "."}
    assert [after for *_, after in steps(History(letters).search(reported="2.1.0.dev2"))] == [
        "2.1.0.dev2",
        "2.1.0.dev3",
    ]


def test_no_patch_is_tried_where_one_way_of_failing_becomes_another():
    main = dict(zip((f"2.{minor}.0" for minor in range(6)), ".FFvvv", strict=True))
    history = History(
        main | {f"2.{minor}.1": letter for minor, letter in enumerate(main.values())}, named=True
    )
    assert [step[1:] for step in steps(history.search())] == [
        ("introduced", "2.0.0", "2.1.0"),
        ("changed", "2.2.0", "2.3.0"),
    ]
    assert {version for version in history.built if version.endswith(".1")} == {"2.0.1", "2.1.1", "2.5.1"}
