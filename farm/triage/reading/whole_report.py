"""Adds to a report's reproducer its other scripts, and gives each script what the report expects of it."""

import ast
import re
from dataclasses import dataclass, field, replace
from itertools import islice

from farm.model.source import called_name, find_all
from farm.triage.reading.account import Imported, OtherScript, Words, account_of
from farm.triage.reading.blocks import Block
from farm.triage.reading.expectations import Expectation, expectations_in_prose, is_expected
from farm.triage.reading.other_scripts import actions_of, other_scripts, parts_of
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.snippets import FAILS, Post, read_blocks
from farm.triage.reading.symptom import FROM_LOG, Symptom
from farm.triage.reading.wishes import wishes_in

_MOST_SCRIPTS = 20
_MOST_POSTS = 50
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_OF_ALL = re.compile(r"(?i)\b(?:both|they|neither|(?:all|each) (?:of them|three|calls?|scripts?|should))\b")


@dataclass(eq=False)
class _Script:
    code: Reproducer
    account: Imported  # by the words that stand with it
    part: list[Block] = field(default_factory=list)
    is_said_to_fail: bool = False
    expectations: list[Expectation] = field(default_factory=list)

    @property
    def start(self) -> int:
        return min(snippet.block for snippet in self.code.snippets)

    @property
    def calls(self) -> set[str]:
        return set(map(called_name, find_all(ast.Call, *self.code.nodes))) - {"print"}


def with_the_rest(
    main: Imported, report: Report, posts: list[Post], reproducer: Reproducer, subject: frozenset[str]
) -> Imported:
    first = _Script(reproducer, main, is_said_to_fail=True)
    others = [
        _Script(code, main) for code in islice(other_scripts(posts, reproducer, subject), _MOST_SCRIPTS)
    ]
    scripts = [first, *others]
    shared = {number: post.blocks for number, post in enumerate(posts)}
    for number in {script.code.post for script in others}:
        shared[number] = _share_out(
            report, posts[number], [s for s in scripts if s.code.post == number], main
        )
    alone, first.account = first.account, main
    if _tells_more(alone.symptom, main.symptom):
        first.account = alone
    for script in others:
        script.is_said_to_fail = _is_said_to_fail(script, report, has_a_twin=bool(alone.symptom.rule.symptom))

    _give_out_expectations(scripts, shared, report, posts)
    counted = sorted((each for each in scripts if each.is_said_to_fail), key=lambda s: (s.code.post, s.start))
    labels = {script: f"the {ordinal} script" for script, ordinal in zip(counted, _ORDINALS, strict=False)}
    return replace(
        first.account,
        label=labels.get(first, "the script") if len(counted) > 1 else "the main script",
        expectations=(*first.account.expectations, *first.expectations),
        others=tuple(
            _as_other(script, labels.get(script), report, posts[script.code.post], first)
            for script in sorted(others, key=lambda each: not each.is_said_to_fail)
        ),
    )


def _share_out(report: Report, post: Post, scripts: list[_Script], main: Imported) -> list[Block]:
    """Reads each script of a post with its own part of it. Returns the blocks that belong to none."""
    in_blocks = [script for script in scripts if not script.code.snippets[-1].inline]
    parts, shared = (
        parts_of(post.blocks, [each.start for each in in_blocks]) if in_blocks else ({}, post.blocks)
    )
    for script in scripts:
        script.part = parts[script.start] if script in in_blocks else []
        own = read_blocks(script.part, post.known)
        prose = "\n".join(own.prose or [script.code.snippets[-1].lead])[:30_000]
        script.account = account_of(
            report, script.code, post.setup, Words(own.output, f"\n{prose}", own.pasted), main.package
        )
    return shared


def _tells_more(own: Symptom, of_the_report: Symptom) -> bool:
    """Whether the whole report's symptom is really that of another script. Pasted errors are all kept."""
    kinds = [each.rule.symptom[0].kind if each.rule.symptom else None for each in (own, of_the_report)]
    return bool(own.rule.wrong_values) or (own.origin == FROM_LOG and kinds[0] != kinds[1])


def _is_said_to_fail(script: _Script, report: Report, *, has_a_twin: bool) -> bool:
    """`has_a_twin`: the reproducer has a symptom beside it too, so the one beside this script is its own."""
    code, symptom = script.code, script.account.symptom
    if report.is_by_a_stranger(code.post) or code.snippets[-1].section == "expected":
        return False
    if code.claim < 0:
        return has_a_twin and symptom.origin == FROM_LOG
    return code.claim == FAILS or (has_a_twin and bool(symptom.rule.symptom))


def _give_out_expectations(
    scripts: list[_Script], shared: dict[int, list[Block]], report: Report, posts: list[Post]
) -> None:
    first, reader = scripts[0], scripts[0].account.reader
    failing = [script for script in scripts if script.is_said_to_fail]
    own = [
        s for s in scripts if s in failing or (s.code.claim >= 0 and not report.is_by_a_stranger(s.code.post))
    ]

    def give(expectation: Expectation, near: _Script | None) -> None:
        words = set(re.findall(r"\w+", expectation.wish.words))
        named = [script for script in own if script.calls & words]
        if _OF_ALL.search(expectation.wish.words) and not named:
            for script in own:
                script.expectations.append(expectation)
            return
        if named and near not in named:
            near = named[0]
        is_shared = near is None and len(failing) > 1
        (near or first).expectations.append(replace(expectation, is_shared=is_shared))

    def read(number: int, blocks: list[Block], near: _Script | None) -> None:
        if report.is_by_a_stranger(number):
            return
        whole = blocks is posts[number].blocks
        post = posts[number] if whole else read_blocks(blocks, posts[number].known)
        for expectation in expectations_in_prose(post, reader):
            # From an author who may be a maintainer, "this should be looked at" is no expectation.
            if report.is_by_reporter(number) or expectation.wish.wants[0].kind != "unknown":
                give(expectation, near)

    for wish in wishes_in(report.title) if report.title not in report.posts[0] else ():
        give(Expectation(wish), None)
    for script in scripts:
        read(script.code.post, script.part, script if script.is_said_to_fail else None)
    for number in range(min(len(posts), _MOST_POSTS)):
        read(number, shared[number], None)


def _as_other(script: _Script, label: str | None, report: Report, post: Post, first: _Script) -> OtherScript:
    code, account, last = script.code, script.account, script.code.snippets[-1]
    main = first.account
    may_be_a_bug = code.claim >= 0 and not report.is_by_a_stranger(code.post)
    in_code = account.expectations if may_be_a_bug else ()
    if is_expected(last.lead, last.section, main.reader):
        in_code = tuple(replace(each, is_bare=False) for each in in_code)
    expectations = (*in_code, *script.expectations)
    said = account.symptom
    if not script.is_said_to_fail and (
        said.rule.symptom or said.unseen
    ):  # those words are about the reproducer
        account = account_of(report, code, post.setup, Words([], "", []), main.package)
    stands_for_the_result = last.section == "expected" or any(not each.is_bare for each in expectations)
    account = replace(
        account,
        symptom=replace(account.symptom, says_it_fails=True, says_it_dies=True),
        pieced=False,
        expectations=expectations,
        is_a_check=may_be_a_bug and stands_for_the_result,
        label=label or f"the script with `{last.statements[-1].text.strip().splitlines()[-1][:60]}`",
    )
    only_shows_a_result = last.section == "expected" or actions_of(code) <= actions_of(first.code)
    return OtherScript(account, script.is_said_to_fail, may_be_a_bug, only_shows_a_result)
