"""Forked runs save fresh ones, and never change an answer, whatever they hide or cause."""

import pytest

from farm.search.axis import release_tree
from farm.search.bisection import search
from farm.search.step import Question
from tests.support.histories import BUG, CRASH, History, changes

LETTERS = "FFFFFFFFFFFFFFF........"
FORKS = {
    "faithful": lambda version, rate: rate,
    "hide it": lambda version, rate: 0,
    "show it less often": lambda version, rate: rate / 3,
    "always cause it": lambda version, rate: 1,
    "sometimes cause it": lambda version, rate: max(rate, 0.3),
}


def imports(history):
    return history.runs + history.parents


def searched(forks, letters=LETTERS, **options):
    history = History.of_minors(letters, fork_rate=FORKS.get(forks), width=2, **options)
    return history, history.search(reported="2.9.0")


def test_the_passes_after_a_steady_crash_are_forked_from_several_parents():
    (history, finding), (fresh, _) = (searched(forks, bug=CRASH) for forks in ("faithful", None))
    assert changes(finding) == history.scanned() and imports(history) <= imports(fresh) - 4
    assert len(history.stored["2.14.0"]) >= 1 and len(history.stored["2.15.0"]) >= 1
    assert len({sample.parent for sample in history.forked["2.15.0"]}) >= 2
    assert finding.transitions[0].confidence > 0.99 and "--fresh" in " ".join(finding.notes)


def test_a_steady_exception_needs_too_few_runs_to_fork_any():
    assert searched("faithful")[0].forks == 0


@pytest.mark.parametrize("forks", ["hide it", "always cause it"])
def test_forks_that_do_not_behave_like_fresh_runs_do_not_count(forks):
    history, finding = searched(forks, bug=CRASH)
    (point,) = (each for each in finding.points if each.version == "2.15.0")
    assert changes(finding) == history.scanned()
    assert len(point.runs) >= 9 and not any("fork" in run for run in point.runs)


@pytest.mark.parametrize("bug", [BUG, CRASH])
@pytest.mark.parametrize("luck_in_imports", [False, True])
@pytest.mark.parametrize("forks", FORKS)
def test_a_flaky_symptom_is_placed_as_well_as_with_fresh_runs(forks, luck_in_imports, bug):
    wrong = 0
    for seed in range(8):
        history, finding = searched(
            forks, "..FFFFFFFFF...", rate=0.35, seed=seed, bug=bug, luck_in_imports=luck_in_imports
        )
        wrong += changes(finding) != history.scanned()
        for step in finding.transitions:
            failing = step.after if step.change == "introduced" else step.before
            assert any(sample.verdict == "fail" for sample in history.stored[failing])
    assert wrong == 0


def test_a_rare_symptom_takes_far_fewer_imports():
    costs = {
        forks: sum(imports(searched(forks, rate=0.15, seed=seed, bug=CRASH)[0]) for seed in range(6))
        for forks in ("faithful", None)
    }
    assert costs["faithful"] < 0.6 * costs[None]


def test_a_finished_search_with_forks_runs_nothing_again():
    history, finding = searched("faithful", rate=0.3, bug=CRASH)
    history.turns.clear()
    assert history.search(reported="2.9.0").transitions == finding.transitions and not history.turns


def test_repeats_that_the_user_asks_for_are_fresh():
    history = History.of_minors(LETTERS, fork_rate=FORKS["faithful"], bug=CRASH)
    history.search(repeat=4)
    assert min(map(len, history.stored.values())) >= 4


def watched(history):
    standings, blank = [], History.of_minors("..").search(repeat=1)
    search(blank, release_tree(list(history.letters)), history, Question(), standings.append)
    return standings


def test_the_main_line_is_settled_before_the_search_ends():
    history = History.of_minors(".....FFFFFFFF..........", width=2)
    standings = watched(history)
    first = next(each for each in standings if each.is_settled)
    assert changes(first.so_far) == history.scanned() and len(first.view.seen) < len(history.built) - 3
    assert {each.phase for each in standings} == {"searching", "confirming"}


def test_the_forecast_is_near_the_runs_that_follow():
    history = History.of_minors(LETTERS, width=2, bug=CRASH)
    for turn, standing in list(enumerate(watched(history)))[1:]:
        following = sum(each[0] for each in history.turns[turn + 1 :])
        assert sum(standing.forecast.values()) == pytest.approx(following, rel=0.3, abs=2)


def test_many_cores_test_the_cached_releases_side_by_side():
    history = History.of_minors(".....FFFFFFFF..........", width=32)
    history.built = set(history.letters)
    assert changes(history.search()) == history.scanned() and len(history.turns) == 2


@pytest.mark.parametrize("first_bad", range(1, 22))
def test_sixteen_cores_confirm_a_change_in_the_turn_that_finds_it(first_bad):
    history = History.of_minors("." * first_bad + "F" * (23 - first_bad), width=16)
    history.built = set(history.letters)
    assert changes(history.search(reported="2.22.0")) == history.scanned() and len(history.turns) == 2


def test_idle_cores_build_only_what_the_search_will_need():
    minors = History.of_minors(LETTERS).letters
    history = History(minors | {f"{version[:-1]}1": letter for version, letter in minors.items()}, width=16)
    history.bug = CRASH
    standings = watched(history)
    ahead = {version for each in standings for version in each.to_build}
    assert "2.22.1" in ahead and ahead <= history.built
    assert {each.phase for each in standings if each.to_build} == {"confirming"}


def test_one_gap_goes_on_while_the_other_still_runs():
    history, standings, ahead = History.of_minors(".....FFFFFFFF..........", width=2), [], []

    def probe(wanted, forks):
        first, *running = wanted
        history({first: wanted[first]})
        ahead.extend(standings[-1].needed_anyway() if running else ())
        return history(wanted, forks)

    probe.width, probe.known, probe.ready = history.width, history.known, history.ready
    blank, question = History.of_minors("..").search(), Question(reported="2.9.0")
    found = search(blank, release_tree(list(history.letters)), probe, question, standings.append)
    assert changes(found) == history.scanned() and len(ahead) >= 2 and {*ahead} <= {*history.stored}


def test_the_last_version_of_a_gap_is_repeated_at_once():
    history = History.of_minors("..FF", width=2)
    assert changes(history.search(reported="2.2.0")) == history.scanned()
    assert history.turns[1] == (2, 0, 0, 1)
