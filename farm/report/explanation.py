"""An explanation: the changed code that makes the difference, and its commit."""

from farm.model.explanation import ChangedCode, Explanation
from farm.model.units import count, listing
from farm.report.document import Block, Bullet, CodeBlock, Indented, Paragraph, Span
from farm.report.text import web_link
from farm.report.words import as_headline, gap_blocks, two_sides
from farm.subjects import subject_named

MOST_DIFF_LINES = 150  # of one function. The JSON has all of them
MOST_COMMITS = 10


def cause_of(explanation: Explanation) -> str:
    """Such as "cause: tile in np_array_ops.py"."""
    if explanation.conclusion == "found":
        return f"cause: {listing([f'{_name(each)} in {each.file}' for each in explanation.functions], 4)}"
    parts = (explanation.op and f"the op {explanation.op}", explanation.source)
    place = ", in ".join(filter(None, parts))
    if explanation.conclusion == "native":
        return f"cause: native code of {explanation.package}" + (f" (in {place})" if place else "")
    inside = f" inside {explanation.package}" if explanation.package else ""
    return f"inconclusive: the cause{inside} was not found" + (f" (it fails in {place})" if place else "")


def _name(code: ChangedCode) -> str:
    return code.name if code.kind == "function" else f"the {code.kind} `{code.name}`"


def explanation_document(explanation: Explanation) -> list[Block]:
    title = subject_named(explanation.bad.package).title
    good, bad = (f"{title} {cell.label}" for cell in (explanation.good, explanation.bad))
    sides = two_sides(explanation.scenario, explanation.error or explanation.symptom, good, bad)
    return [*gap_blocks(explanation.gaps), *sides, Indented(cause_blocks(explanation))]


def cause_blocks(explanation: Explanation | None) -> list[Block]:
    """The cause, how it was verified, the diff and the commits."""
    if explanation is None:
        return []
    cause = cause_of(explanation)
    blocks: list[Block] = [Paragraph(as_headline(cause, cause), *_swaps(explanation), *explanation.notes)]
    if explanation.functions:
        blocks.append(Indented([CodeBlock(_diff(explanation), "diff")]))
    return [*blocks, *map(Bullet, _commits(explanation) or _histories(explanation))]


def _swaps(explanation: Explanation) -> list[str]:
    if explanation.conclusion != "found":
        return []
    functions = explanation.functions
    what = f"that {functions[0].kind}" if len(functions) == 1 else f"these {len(functions)} together"
    good, bad = explanation.good.label, explanation.bad.label
    if explanation.package != explanation.bad.package or explanation.good.version == explanation.bad.version:
        good = f"{explanation.package} {explanation.good_version}"
        bad = f"{explanation.package} {explanation.bad_version}"
    reverse = {
        True: f"With {bad}'s, {good} {explanation.broken}.",
        False: f"With {bad}'s, {good} stays good, so another change takes part too.",
        None: f"The other way could not be verified: with {bad}'s, {good} behaves like neither side.",
    }[explanation.breaks_good]
    lines = [f"With {good}'s version of {what}, {bad} {explanation.cured}. {reverse}"]
    if explanation.needed:
        names = listing([each.name for each in explanation.needed], 4)
        lines.append(f"The swap included what only {good} defines: {names}.")
    return lines


def _diff(explanation: Explanation) -> str:
    lines = []
    for code in (*explanation.functions[:6], *explanation.needed[:2]):
        own = code.diff.splitlines()
        most = MOST_DIFF_LINES if code in explanation.functions else MOST_DIFF_LINES // 5
        lines += own[:most]
        if len(own) > most:
            lines.append(f"... and {count(len(own) - most, 'more line')}, which --json has")
    return "\n".join(lines)


def _commits(explanation: Explanation) -> list[str]:
    commits = explanation.commits
    if explanation.commit_verified:
        lines = [f"commit: {commits[0]}"]
        if others := len(explanation.touched_by) - 1:
            lines.append(f"{count(others, 'other commit')} changed it too, without this effect.")
        return lines
    lines = [f"candidate commit: {commit}" for commit in commits[:MOST_COMMITS]]
    if len(commits) > MOST_COMMITS:
        lines.append(f"and {len(commits) - MOST_COMMITS} more candidates, which --json lists")
    return lines


def _histories(explanation: Explanation) -> list[Span]:
    """Links to the commits of each file."""
    addresses = (explanation.history, *(each.history for each in explanation.functions))
    links = list(dict.fromkeys(filter(None, map(web_link, addresses))))[:4]
    return [
        Span(f"History of {link.rpartition('/')[2]}", link=link, brief=f"history: {link}") for link in links
    ]
