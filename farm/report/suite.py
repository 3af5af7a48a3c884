"""The parts of a finding that only the search of a project's tests has."""

from collections.abc import Sequence

from farm.model.finding import FailingTests, Finding, Suite
from farm.model.units import count, listing
from farm.model.versions import minor_of
from farm.report.blame import blame_headline
from farm.report.document import Block, Bullet, Indented, Paragraph, Span
from farm.report.explanation import cause_blocks
from farm.report.words import labelled_code

MOST_ERRORS = 8  # of one change. --json has all


def tests_of(errors: Sequence[FailingTests]) -> int:
    return sum(len(each.tests) for each in errors)


def size_of(error: FailingTests) -> str:
    """The number of tests in a file that cannot be collected is not known."""
    return count(len(error.tests), "test" if any("::" in test for test in error.tests) else "error")


def more_errors(errors: Sequence[FailingTests]) -> list[str]:
    if rest := errors[MOST_ERRORS:]:
        return [f"{count(tests_of(rest), 'more test')} for {count(len(rest), 'more reason')}: see --json"]
    return []


def error_bullets(errors: Sequence[FailingTests]) -> list[Block]:
    """Each error, with where it is raised and what causes it."""
    bullets: list[Block] = []
    for error in errors[:MOST_ERRORS]:
        lines = [f"raised at {listing(error.places, 1)}"] if error.places else []
        lines.append(f"in {listing(error.tests, 1)}")
        if error.blame and error.blame.conclusion == "found":
            lines.append(f"{'package' if error.explain else 'cause'}: {blame_headline(error.blame)}")
        elif error.blame:
            lines += [f"blame: {blame_headline(error.blame)}", *error.blame.notes]
        below = [*map(Bullet, lines), *cause_blocks(error.explain)]
        bullets.append(Bullet(labelled_code(size_of(error), error.error), below))
    return [*bullets, *map(Bullet, more_errors(errors))]


def no_change(suite: Suite) -> str:
    span = " to ".join(dict.fromkeys((suite.whole[0], suite.whole[-1])))
    if failing := tests_of(suite.always_failing):
        but = f"{count(failing, 'test')} {'fails' if failing == 1 else 'fail'} on each"
    elif suite.flaky:
        but = "some are flaky"
    else:
        return f"no test fails on any version tested ({span})"
    return f"no test changes between the versions tested ({span}), but {but}"


def set_apart(suite: Suite) -> list[Block]:
    """The tests that the search did not follow in the usual way."""
    lists: dict[str, Sequence[Block]] = {}
    if errors := suite.always_failing:
        below = error_bullets(errors)
        if any("No module named" in error.error for error in errors):
            hint = "If a package is missing, name its list with --extra NAME or --requirements FILE."
            below.insert(MOST_ERRORS, Bullet(hint))
        tests = count(tests_of(errors), "test")
        lists[f"Set apart, as failing on every version that was tried: {tests}."] = below
    if suite.flaky:
        tests = count(len(suite.flaky), "flaky test")
        below = [Bullet(listing(suite.flaky, 5)), Bullet("To bisect one of them, name it with --test.")]
        lists[f"Set apart, as passing and failing on one version: {tests}."] = below
    if suite.dependent:
        below = [Bullet(listing(suite.dependent, 5))]
        lists["These give another result alone, so they were searched with the whole suite:"] = below
    return [block for title, below in lists.items() for block in (Paragraph(title), Indented(below, 4))]


def ranges(finding: Finding, suite: Suite) -> Paragraph:
    """The range that passes, and the one that the project declares."""
    if not suite.whole or suite.declared is None:
        return Paragraph()
    passing = " ".join(suite.install) or suite.specifier
    if not passing and finding.remedy and finding.remedy.failure:  # it did pass with older dependencies
        passing = "no range that could be confirmed today"
    if finding.gaps and not passing:
        label = "All tests run and pass on"
    elif suite.always_failing or suite.flaky:
        label = "The other tests pass on"
    else:
        label = "Tests that ran pass on" if suite.is_never_whole else "The suite passes on"

    def line(label: str, specifier: str) -> tuple[Span, ...]:
        return Span(f"{label} ", brief=f"{label}:".ljust(25)), Span(specifier, "code"), Span(".", brief="")

    declared = line("The project declares", suite.declared or "no limit")
    return Paragraph(line(label, passing or "no version"), declared)


def other_causes(finding: Finding) -> list[Block]:
    """A range that ends because of another package must not be taken for one of the searched package."""
    blocks: list[Block] = []
    for step in finding.transitions:
        if step.reasons and all(reason.is_another_cause for reason in step.reasons):
            blames = (reason.blame for reason in step.reasons if reason.blame)
            culprits = {each.package: each.good for blame in blames for each in blame.culprits}
            cause = listing(list(culprits)) or "something else"
            if culprits and not all(reason.blame for reason in step.reasons):
                cause = f"other packages, such as {cause}"
            sentence = f"The change at {step.after} comes from {cause}, and not from {finding.axis}."
            if pins := [_pin(name, good) for name, good in culprits.items() if good]:
                sentence += f" To search past it, add {' '.join(pins)}."
            elif not any(reason.blame for reason in step.reasons):
                sentence += " Add --blame to find the package."
            blocks.append(Paragraph(sentence, tone="caveat"))
    return blocks


def _pin(package: str, version: str) -> str:
    return f"--python {minor_of(version)}" if package == "python" else f"--with {package}={version}"
