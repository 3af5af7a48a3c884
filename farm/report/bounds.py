"""The range of each dependency, what is wrong with the declared one, and the lines to paste."""

from collections.abc import Iterator

from farm.model.bounds import Bound, Bounds, Problem, Together, TriedRelease
from farm.model.gaps import INTERRUPTION
from farm.model.units import count, listing
from farm.report.document import Blank, Block, Bullet, CodeBlock, Indented, Paragraph, Span, Table
from farm.report.text import one_line
from farm.report.words import as_headline, note_blocks, opening

_PROBLEMS: dict[Problem, str] = {
    "false_lower": "the lower bound is false",
    "missing_cap": "a cap is missing",
    "high_cap": "the cap is too high",
    "broken_release": "it allows a broken release",
    "missing_lower": "the lower bound is missing",
    "high_lower": "the lower bound could be lower",
    "needless_cap": "the cap is not needed",
    "low_cap": "the cap could be higher",
}


def bounds_headline(found: Bounds) -> str:
    if found.is_inconclusive:
        return "inconclusive: no range was found"
    if false := [each.package for each in found.false]:
        return f"the project allows releases of {listing(false)} that fail"
    if found.gaps:
        return "no declared bound was found to be false, but not all could be checked"
    if missing := [each.package for each in found.bounds if "missing_lower" in each.problems]:
        return f"no declared bound is false, but there is no lower bound for {listing(missing)}"
    return "every declared bound holds"


def bounds_document(found: Bounds) -> list[Block]:
    sentence = bounds_headline(found)
    blocks = [
        *opening(found.gaps),
        Paragraph((Span(found.scenario, "code"), ": ", as_headline(sentence, sentence))),
    ]
    if found.is_inconclusive:
        return [*blocks, *note_blocks(found.notes)]
    so_far = " so far" if any(gap.kind == INTERRUPTION for gap in found.gaps) else ""
    titles = ["package", "declared", *(title + so_far for title in ("lowest", "highest", "finding"))]
    blocks += [Blank(), Table(titles, list(map(_row, found.bounds)))]
    if ends := [bullet for each in found.bounds for bullet in _reasons(each)]:
        blocks += [Blank(), *ends]
    if found.together:
        lines = "\n".join(line for each in found.bounds for line in each.lines)
        blocks += [Blank(), Paragraph("To paste:"), Indented([CodeBlock(lines)]), Blank()]
        blocks += [Paragraph(*map(_together, found.together))]
    return [*blocks, *note_blocks([*_inferred(found), *found.notes])]


def _row(bound: Bound) -> list[str | Span]:
    finding = "; ".join(_PROBLEMS[each] for each in bound.problems) or ("" if bound.lowest else "not tested")
    declared = Span(bound.declared, "code") if bound.declared else "any"
    return [bound.package, declared, bound.lowest or "?", bound.highest or "?", finding]


def _reasons(bound: Bound) -> Iterator[Bullet]:
    """The releases that do not pass, beside one that does."""
    tried = bound.releases
    for place, each in enumerate(tried):
        beside = (*tried[:place][-1:], *tried[place + 1 :][:1])
        is_at_an_edge = each.state != "pass" and any(other.state == "pass" for other in beside)
        if each.is_confirmed or (is_at_an_edge and each.state == "skip"):
            yield _reason(bound, each)


def _reason(bound: Bound, release: TriedRelease) -> Bullet:
    name = f"{bound.package} {release.version}"
    if release.state == "skip":
        return Bullet(f"{name} could not be tested: {one_line(release.reason, 200)}")
    if release.needs:
        return Bullet(
            f"{name} cannot pass, because it requires a release such as {release.needs}, which fails."
        )
    tests = [each for each in release.tests if "::" in each]
    where = [Paragraph(f"in {tests[0]}{' and others' if tests[1:] else ''}")] if tests else []
    return Bullet((f"{name} fails: ", Span(release.reason, "code")), where)


def _together(together: Together) -> str:
    if together.passes and together.end == "lowest":
        return (
            f"All the lowest releases pass together, on Python {together.python}."
            " farm chose the releases of what they require. With other releases, they may fail."
        )
    if together.passes:
        return f"All the {together.end} releases pass together, on Python {together.python}."
    pins = " ".join(f"{name}=={version}" for name, version in together.versions.items())
    return f"The {together.end} set that farm found to pass is `{pins}`, on Python {together.python}."


def _inferred(found: Bounds) -> list[str]:
    parts = [
        f"{count(len(each.inferred), 'release')} of {each.package}" for each in found.bounds if each.inferred
    ]
    if not parts:
        return []
    return [
        f"The suite did not run on {listing(parts)} inside these ranges. They are taken to pass, like those"
        " around them. To test each, add --survey all."
    ]
