"""An explanation in plain words, for the terminal, Markdown and the site."""

from farm.model.explanation import ChangedCode, Explanation
from farm.model.units import count, listing
from farm.report.gaps import gap_lines
from farm.report.text import code_fence, code_span, escape_markdown, one_line, terminal, web_link
from farm.report.words import capital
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


def evidence_of(explanation: Explanation) -> list[str]:
    """The sentences that follow the cause."""
    if explanation.conclusion != "found":
        return list(explanation.notes)
    functions = explanation.functions
    what = f"that {functions[0].kind}" if len(functions) == 1 else f"these {len(functions)} together"
    good, bad = (cell.label for cell in (explanation.good, explanation.bad))
    if explanation.package != explanation.bad.package or explanation.good.version == explanation.bad.version:
        good, bad = (
            f"{explanation.package} {each}" for each in (explanation.good_version, explanation.bad_version)
        )
    shows = "fails" if explanation.cured == "passes" else "behaves like the bad one"
    reverse = {
        True: f"With {bad}'s, {good} {shows}.",
        False: f"With {bad}'s, {good} stays good, so another change takes part too.",
        None: f"The other way could not be verified: with {bad}'s, {good} behaves like neither side.",
    }[explanation.breaks_good]
    lines = [f"With {good}'s version of {what}, {bad} {explanation.cured}. {reverse}"]
    if explanation.needed:
        names = listing([each.name for each in explanation.needed], 4)
        lines.append(f"The swap included what only {good} defines: {names}.")
    return [*lines, *explanation.notes]


def commits_of(explanation: Explanation) -> list[str]:
    commits = explanation.commits
    if explanation.commit_verified:
        others = len(explanation.touched_by) - 1
        return [
            f"commit: {commits[0]}",
            *([f"{count(others, 'other commit')} changed it too, without this effect."] if others else []),
        ]
    more = (
        [f"and {len(commits) - MOST_COMMITS} more candidates, which --json lists"]
        if commits[MOST_COMMITS:]
        else []
    )
    return [*(f"candidate commit: {commit}" for commit in commits[:MOST_COMMITS]), *more]


def links_of(explanation: Explanation) -> list[str]:
    """To the history of each file, unless the commits are known."""
    links = (explanation.history, *(each.history for each in explanation.functions))
    return [] if explanation.commits else list(dict.fromkeys(filter(None, map(web_link, links))))[:4]


def diff_of(explanation: Explanation) -> str:
    lines = []
    for code in (*explanation.functions[:6], *explanation.needed[:2]):
        own = code.diff.splitlines()
        most = MOST_DIFF_LINES if code in explanation.functions else MOST_DIFF_LINES // 5
        lines += own[:most] + (
            [f"... and {count(len(own) - most, 'more line')}, which --json has"] if own[most:] else []
        )
    return terminal("\n".join(lines))


def explanation_lines(explanation: Explanation) -> list[str]:
    """For a terminal, without indentation."""
    links = (f"history: {link}" for link in links_of(explanation))
    return [
        *map(one_line, (cause_of(explanation), *evidence_of(explanation))),
        *(f"  {line}".rstrip() for line in diff_of(explanation).splitlines()),
        *map(one_line, (*commits_of(explanation), *links)),
    ]


def _sides(explanation: Explanation) -> tuple[str, str]:
    title = subject_named(explanation.bad.package).title
    return f"{title} {explanation.good.label}", f"{title} {explanation.bad.label}"


def explanation_answer(explanation: Explanation) -> str:
    good, bad = _sides(explanation)
    title = ": ".join(filter(None, (explanation.scenario, explanation.error or explanation.symptom)))
    lines = [f"good: {one_line(good)}", f" bad: {one_line(bad)}", *explanation_lines(explanation)]
    gaps = map(one_line, gap_lines(explanation.gaps))
    return "\n".join([*gaps, one_line(title, 300), *(f"  {line}".rstrip() for line in lines)])


def _with_code(text: str) -> str:
    parts = enumerate(text.split("`"))
    return "".join(code_span(part) if n % 2 else f" {escape_markdown(part)} " for n, part in parts).strip()


def explanation_blocks(explanation: Explanation) -> list[str]:
    """As paragraphs of Markdown."""
    cause = _with_code(capital(cause_of(explanation)))
    commits = [f"- {escape_markdown(capital(line))}" for line in commits_of(explanation)]
    commits += [
        f"- [History of {escape_markdown(link.rpartition('/')[2])}](<{link}>)"
        for link in links_of(explanation)
    ]
    blocks = [
        f"**{cause}.** {escape_markdown(' '.join(evidence_of(explanation)))}".rstrip(),
        code_fence(diff_of(explanation), "diff") if explanation.functions else "",
        "\n".join(commits),
    ]
    return list(filter(None, blocks))


def explanation_markdown(explanation: Explanation) -> str:
    good, bad = (escape_markdown(side) for side in _sides(explanation))
    seen = explanation.error or explanation.symptom
    symptom = f" Symptom: {code_span(seen)}" if seen else ""
    opening = [*map(_with_code, gap_lines(explanation.gaps)), f"Good: {good}. Bad: {bad}.{symptom}"]
    return "\n\n".join([*opening, *explanation_blocks(explanation)]) + "\n"
