"""The answer to "it worked on that day, and fails today"."""

from collections.abc import Iterator, Sequence

from farm.model.finding import BadRelease, Blame, Break, FailingTests, Since
from farm.model.project import EVERY_TEST
from farm.model.units import count, listing
from farm.report.document import Blank, Block, Bullet, Indented, Paragraph, Span
from farm.report.words import labelled_code, note_blocks, opening, remedy_in_words

_MOST_ERRORS = 3  # of one break. --json has all


def since_headline(blame: Blame, since: Since) -> str:
    if since.breaks:
        return f"broken by {listing([_release(one) for each in since.breaks for one in each.releases])}"
    if blame.conclusion != "no-difference":
        return "inconclusive"
    return f"it failed on {since.day} too" if since.failing_today else "it passes today"


def since_document(blame: Blame, since: Since) -> list[Block]:
    blocks = opening(blame.gaps)
    for each in since.breaks:
        headline = _headline(each, is_first=each is since.breaks[0])
        details = [*(line for one in each.releases for line in _details(one, each)), *_errors(each.errors)]
        blocks += [Paragraph(Span(headline, "bold")), Indented(details), Blank()]
    if since.breaks:
        blocks.append(Paragraph(remedy_in_words(blame.remedy)))
    else:
        blocks += [
            Paragraph(Span(_without_a_break(blame, since), "bold")),
            Indented(_errors(since.failing_today)),
        ]
    if since.breaks and blame.symptom not in (
        "",
        *(one.error for each in since.breaks for one in each.errors),
    ):
        blocks.append(Paragraph(labelled_code("With the newest releases, the error is", blame.symptom)))
    if since.failing_then and since.breaks:
        title = f"Set apart, as failing on {since.day} already (an earlier --since may show why):"
        blocks += [Paragraph(title), Indented(_errors(since.failing_then))]
    if since.flaky:
        blocks.append(Paragraph(f"Set apart, as flaky: {listing(since.flaky, 3)}."))
    if blame.bad.python:
        blocks.append(
            Paragraph(f"farm compared {since.day} with {blame.bad.as_of}, on Python {blame.bad.python}.")
        )
    return [*blocks, *note_blocks(blame.notes)]


def _without_a_break(blame: Blame, since: Since) -> str:
    if blame.conclusion == "no-difference" and not since.failing_today:
        return "It passes today, apart from flaky tests." if since.flaky else "It passes today."
    if since.failing_today and since.failing_then:
        return f"It failed on {since.day} too, so no release is named. Try an earlier day with --since."
    return "Inconclusive: no release can be named."


def _release(release: BadRelease) -> str:
    if release.after is None:
        return f"the absence of {release.package}"
    return f"{release.package} {release.after}"


def _headline(found: Break, *, is_first: bool) -> str:
    newest, *others = sorted(found.releases, key=lambda each: each.released or "", reverse=True)
    beside = f" It fails only together with {listing(list(map(_release, others)))}." if others else ""
    if found.beside:
        beside += f" That was seen with {listing(found.beside, 3)}. The newest releases give another error."
    if is_first and found.day:
        return f"It has failed since {found.day}, when {_release(newest)} came out.{beside}"
    day = f", which came out on {newest.released}" if newest.released else ""
    return f"It {'is' if is_first else 'is also'} broken by {_release(newest)}{day}.{beside}"


def _details(release: BadRelease, found: Break) -> Iterator[Block]:
    name = release.package
    day = f" {release.after} came out on {release.released}." if len(found.releases) > 1 else ""
    yield Bullet(f"{name} {release.before} is the last release without this break.{day}")
    if release.untested:
        yield Bullet(f"The break may be in {listing(release.untested, 3)}, which could not be tested.")
    if who := release.required_by:
        cap = ", with no upper bound" if release.has_no_cap else ""
        yield Bullet(f"{name} is required by {listing(who, 3)}{cap}.")
    if release.comes_with:
        yield Bullet(f"These change with it: {listing(release.comes_with, 4)}.")
    if release.changes:
        yield Bullet(Span("Its changes", link=release.changes, brief=f"Its changes: {release.changes}"))


def _errors(errors: Sequence[FailingTests]) -> list[Block]:
    bullets: list[Block] = []
    for each in errors[:_MOST_ERRORS]:
        is_whole = each.tests == (EVERY_TEST,)
        lines = [f"raised at {listing(each.places, 1)}"] if each.places else []
        lines += [] if is_whole else [f"in {listing(each.tests, 1)}"]
        label = (
            "The error" if is_whole else count(len(each.tests), "test" if "::" in each.tests[0] else "file")
        )
        bullets.append(Bullet(labelled_code(label, each.error), list(map(Bullet, lines))))
    if rest := errors[_MOST_ERRORS:]:
        tests = count(sum(len(each.tests) for each in rest), "more test")
        bullets.append(Bullet(f"{tests} for {count(len(rest), 'more reason')}: see --json"))
    return bullets
