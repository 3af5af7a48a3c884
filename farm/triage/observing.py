"""Lets runs choose how a report is read: what its script lacks, and what its symptom is."""

import re
from collections.abc import Sequence
from dataclasses import replace

from farm.execution.plans import Request
from farm.model.units import MIB, format_size
from farm.model.values import Tolerance
from farm.model.verdict import Pattern, Rule
from farm.triage.draft import Behaviour, Draft
from farm.triage.evidence import is_the_bug
from farm.triage.mending import repaired, with_stated_facts
from farm.triage.reading.package import FactsOf
from farm.triage.reading.symptom import FROM_LOG, Symptom
from farm.triage.reading.wording import objects_to_a_result

EXACTLY = Tolerance(0, 0, exact_integers=False, is_atol_given=True)
# A script's cost differs if it is twice as high on one release, and higher by this much.
_LEAST_GAIN = {"rest": 0.5, "peak_rss": 100 * MIB}
_SHARE_OF_THE_LEAK = 0.1  # a busy host changes its slope by much less than this


def prepared(draft: Draft, facts_of: FactsOf) -> Draft:
    mended = repaired(draft, facts_of)
    draft = _with_its_symptom(mended)
    if draft.releases.versions and not (draft.account.symptom.metric or _shows_something(draft)):
        draft = with_stated_facts(draft)
        if draft.account.repairs != mended.account.repairs:
            draft = _with_its_symptom(draft.amended(draft.account.seeking(mended.account.symptom)))
    if draft.rule.symptom == (Pattern("growth"),) and (trial := draft.trial(draft.start)).verdict == "fail":
        leak = trial.outcome.growth  # a far slower one often remains after the fix, and must not count
        least = f"{format_size(leak.bytes_per_s * _SHARE_OF_THE_LEAK)}/s" if leak else None
        return draft.amended(draft.account.seeking(Symptom(Rule((Pattern("growth", least),)))))
    return draft


def _shows_something(draft: Draft) -> bool:
    first = draft.first_run(draft.start)
    if draft.rule.symptom or first.verdict != "pass":
        return first.verdict == "fail" and (bool(draft.rule.symptom) or is_the_bug(draft.account, first))
    seen = draft.compared()
    return any(map(seen[0].differs_from, seen))


def _with_its_symptom(draft: Draft) -> Draft:
    """The report's own symptom stays if a run shows it, or if it was pasted and the script passes."""
    said, first, rule = draft.account.symptom, draft.first_run(draft.start), draft.rule
    if draft.runner.scenario.match is not None or said.metric or first.verdict in ("skip", "error"):
        return draft
    if rule.symptom and not rule.wrong_values:
        cells = [*(draft.as_reported(each).cell for each in draft.releases.versions), draft.newest]
        if any(draft.first_run(cell).verdict == "fail" for cell in cells):
            return draft
        if first.verdict == "other" and draft.releases.versions:
            is_meant = is_the_bug(draft.account, first, is_gone_elsewhere=draft.passes_elsewhere())
            other = Symptom(Rule(), evidence=said.evidence or str(rule))
            return draft.amended(draft.account.seeking(other)) if is_meant else draft
        kind, logged = rule.symptom[0].kind, Rule(tuple(Pattern("output", p.match) for p in rule.symptom))
        if kind == "exception":  # a library may log the traceback, and go on
            logging = draft.amended(draft.account.seeking(replace(said, rule=logged)))
            if logging.first_run(logging.start).verdict == "fail":
                return logging
        if kind != "output" and (kind != "exception" or said.origin == FROM_LOG):
            return draft
    return _with_what_runs_show(draft) if first.verdict == "pass" or rule.wrong_values else draft


def _with_what_runs_show(draft: Draft) -> Draft:
    """The draft looks for a value or a cost, if the runs and the report together point to one."""
    said, words = draft.account.symptom, draft.account.words
    blank = replace(said, rule=Rule(), evidence="", may_be_right=False)
    plain = draft.amended(replace(draft.account.seeking(blank), shows_values=True))
    seen = plain.compared()
    if not all(each.is_steady for each in seen) and plain.runner.scenario.seed is None:
        seeded = plain.with_scenario(seed=0)
        if seeded.behaviours(draft.start)[0].is_steady:
            plain, seen = seeded, seeded.compared()
    if last_digits_matter(words, seen):
        return plain  # a pasted value would match the numbers of both sides
    # If all releases agree, a value that the report only shows may be right, and the bug may lie elsewhere.
    objects = not all(each.is_bare for each in draft.account.expectations) or objects_to_a_result(words)
    differ = any(map(seen[0].differs_from, seen))
    if not (differ or said.rule.expected or (objects and draft.releases.versions)):
        said = blank if said.rule.wrong_values else said
    elif seen[0].ends_well and (rule := _rule_for_values(draft, seen)):
        return plain.amended(plain.account.seeking(replace(blank, rule=rule)))
    if differ:
        return plain
    if metric := _cost_that_differs(plain, seen):
        return draft.amended(draft.account.seeking(replace(blank, metric=metric)))
    is_a_guess = said.rule.wrong_values and not (draft.releases.versions or said.rule.expected)
    return draft if said.rule.symptom and not is_a_guess else plain


def last_digits_matter(words: str, seen: Sequence[Behaviour]) -> bool:
    """Whether two releases differ by less than the usual tolerance, and the report quotes both numbers."""
    for other in (each for each in seen if not seen[0].distances(each)):
        for distance in seen[0].distances(other, EXACTLY):
            one, two = (set(re.findall(r"\d+\.\d+", text)) for text in (distance.before, distance.after))
            if all(any(number in words for number in own) for own in (one - two, two - one)):
                return True
    return False


def _rule_for_values(draft: Draft, seen: Sequence[Behaviour]) -> Rule | None:
    """The wrong value is one that the report shows, that its release prints, and that another does not."""
    account, (reported, newest, *others) = draft.account, seen
    stated, other = account.symptom.rule, next(filter(reported.differs_from, seen), None)
    wants = (want for each in account.expectations for want in each.wish.wants if want.kind == "value")
    right = list(filter(None, (stated.expected, *(want.value for want in wants))))
    wrong = [each for each in account.symptom.values if each not in right and reported.times_printed(each)]
    expected, accept = stated.expected, stated.accept if stated.wrong_values else ()
    if other:
        if draft.releases.worked and other is newest and not others[0].differs_from(newest):
            right.append(_only_in(newest, reported))  # it gives again what the release that worked gave
        gained = [each for each in right if other.times_printed(each) and not reported.times_printed(each)]
        wrong = [each for each in wrong if other.times_printed(each) < reported.times_printed(each)]
        wrong = [*sorted(wrong, key=other.times_printed), *[_only_in(reported, other)] * bool(gained)]
        expected = next(iter(gained), expected)
    value = next((each for each in wrong if each and reported.times_printed(each)), None)
    return Rule((Pattern("value", value),), accept, expected=expected) if value else None


def _only_in(one: Behaviour, other: Behaviour) -> str:
    return "\n".join(line for line in one.lines[:200] if not other.times_printed(line))


def _cost_that_differs(draft: Draft, seen: Sequence[Behaviour]) -> str | None:
    """A metric. The cost of the imports does not count, since that grows from release to release."""

    def differs(metric: str, of_imports: Sequence[float] = (0,) * len(seen)) -> bool:
        runs = ([run.run.outcome.all_metrics.get(metric, 0) for run in each.trial.results] for each in seen)
        costs = [(min(own) - less, max(own) - less) for own, less in zip(runs, of_imports, strict=True)]
        low, high = min(most for _, most in costs), max(least for least, _ in costs)
        return all(each.ends_well for each in seen) and high > max(2 * low, low + _LEAST_GAIN[metric])

    if (is_slower := differs("rest")) or not differs("peak_rss"):
        return "rest" if is_slower else None
    imports = re.findall(r"(?m)^(?:import [\w., ]+|from [\w.]+ import [\w, *]+)$", draft.account.script)
    scenario = replace(draft.runner.scenario, code="\n".join(imports))
    runs = draft.runner.run([Request(scenario, each.trial.result.cell, is_stored=False) for each in seen])
    of_imports = [each[0].run.outcome.peak_rss_bytes or 0 for each in runs]
    return "peak_rss" if differs("peak_rss", of_imports) else None
