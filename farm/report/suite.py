"""The search of a suite in plain words."""

from collections.abc import Iterator, Sequence

from farm.model.finding import FailingTests, Finding, Transition
from farm.model.units import count, listing
from farm.model.versions import minor_of
from farm.store.news import NewFailure

MOST_ERRORS = 8  # of one change. --json has all


def tests_of(errors: Sequence[FailingTests]) -> int:
    return sum(len(each.tests) for each in errors)


def verb_and_place(step: Transition, version: str) -> tuple[str, str]:
    """Such as "41 tests break" and "at 2.16.1 for 3 reasons"."""
    number = tests_of(step.reasons)
    verb = ("break" if step.change == "introduced" else "start") + ("s" if number == 1 else "")
    place = f"between {step.before} and {step.after}" if step.untestable else f"at {version}"
    if step.change == "changed":
        return f"the new failure of {count(number, 'test')} ends", place
    if step.change != "introduced":
        return f"{count(number, 'test')} {verb} to pass", place
    if _is_set_apart(step):
        return f"{count(number, 'test')} {'has' if number == 1 else 'have'} a new failure", place
    return f"{count(number, 'test')} {verb}", place + (
        f" for {count(len(step.reasons), 'reason')}" if number > 1 else ""
    )


def _is_set_apart(step: Transition) -> bool:
    return all(reason.is_set_apart for reason in step.reasons)


def contrast(step: Transition) -> str:
    if step.change != "introduced":
        return f"failing on {step.before}"
    return f"{'flaky, or failing in another way,' if _is_set_apart(step) else 'not failing'} on {step.before}"


def size_of(error: FailingTests) -> str:
    """The number of tests in a file that cannot be collected is not known."""
    return count(len(error.tests), "test" if any("::" in test for test in error.tests) else "error")


def error_lines(error: FailingTests) -> list[str]:
    where = [f"raised at {listing(error.places, 1)}"] if error.places else []
    return [f"{size_of(error)}: {error.error}", *where, f"in {listing(error.tests, 1)}"]


def more_errors(errors: Sequence[FailingTests]) -> list[str]:
    rest = errors[MOST_ERRORS:]
    return (
        [f"{count(tests_of(rest), 'more test')} for {count(len(rest), 'more reason')}: see --json"]
        if rest
        else []
    )


def no_change(finding: Finding) -> str | None:
    """The headline of a search without a change, unless it is inconclusive."""
    suite = finding.suite
    if not suite or finding.conclusion == "inconclusive":
        return None
    span = " to ".join(dict.fromkeys((suite.whole[0], suite.whole[-1])))
    if not suite.always_failing and not suite.flaky:
        return f"no test fails on any version tested ({span})"
    failing = tests_of(suite.always_failing)
    but = (
        f"{count(failing, 'test')} {'fails' if failing == 1 else 'fail'} on each"
        if failing
        else "some are flaky"
    )
    return f"no test changes between the versions tested ({span}), but {but}"


def set_apart(finding: Finding) -> Iterator[tuple[str, list[str]]]:
    """Each is a sentence, and the lines below it."""
    if not (suite := finding.suite):
        return
    if errors := suite.always_failing:
        lines = [line for error in errors[:MOST_ERRORS] for line in _indented(error_lines(error))]
        if any("No module named" in error.error for error in errors):
            lines.append("If a package is missing, name its list with --extra NAME or --requirements FILE.")
        yield (
            f"Set apart, as failing on every version that was tried: {count(tests_of(errors), 'test')}.",
            [*lines, *more_errors(errors)],
        )
    if suite.flaky:
        remedy = "To bisect one of them, name it with --test."
        yield (
            f"Set apart, as passing and failing on one version: {count(len(suite.flaky), 'flaky test')}.",
            [listing(suite.flaky, 5), remedy],
        )
    if suite.dependent:
        yield (
            "These give another result alone, so they were searched with the whole suite:",
            [listing(suite.dependent, 5)],
        )


def _indented(lines: Sequence[str]) -> list[str]:
    return [lines[0], *(f"    {line}" for line in lines[1:])]


def new_failure(found: NewFailure) -> str:
    since = "" if found.since.label == found.cell.label else f" (not on {found.since.label})"
    return f"on {found.cell.label}{since}: {f'{found.test}: ' if found.test else ''}{found.error}"


def basis(finding: Finding) -> list[str]:
    if not finding.suite or not finding.suite.whole:
        return []
    whole = finding.suite.whole
    sentence = f"The whole suite ran on {listing(whole, 24)}."
    return [
        sentence
        if set(whole) >= {*finding.tested, *finding.inferred}
        else f"{sentence} A test that fails only elsewhere is not seen."
    ]


def other_causes(finding: Finding) -> Iterator[str]:
    """A range that ends because of another package must not be taken for one of the searched package."""
    for step in finding.transitions:
        if step.reasons and all(reason.is_another_cause for reason in step.reasons):
            blames = (reason.blame for reason in step.reasons if reason.blame)
            culprits = {each.package: each.good for blame in blames for each in blame.culprits}
            pins = " ".join(
                f"--python {minor_of(good)}" if name == "python" else f"--with {name}={good}"
                for name, good in culprits.items()
                if good
            )
            remedy = f" To search past it, add {pins}." if pins else ""
            cause = listing(list(culprits)) or "something else"
            yield f"The change at {step.after} comes from {cause}, and not from {finding.axis}.{remedy}"


def ranges(finding: Finding) -> list[tuple[str, str]]:
    """The range that passes and the declared one, each after its label."""
    suite = finding.suite
    if not suite or not suite.whole or suite.declared is None:
        return []
    label = "The other tests pass on" if suite.always_failing or suite.flaky else "The suite passes on"
    passing = " ".join(suite.install) or suite.specifier
    if finding.gaps and not passing:
        label = "All tests run and pass on"
    elif suite.is_never_whole and not (suite.always_failing or suite.flaky):
        label = "Tests that ran pass on"
    return [(label, passing or "no version"), ("The project declares", suite.declared or "no limit")]
