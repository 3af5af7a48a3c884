"""Whether a symptom may show in only some runs, as far as that can be told before any two runs disagree.

Without such a sign, a few passes are enough. A false sign only costs runs, so the lists are generous.
"""

import ast
import re

from farm.model.scenario import Scenario
from farm.model.source import parse

SAYS_FLAKY = re.compile(
    r"(?i)\b(?:flak(?:e?y|iness)|sometimes|intermittent|occasional|sporadic|randomly|at random|rarely"
    r"|seldom|races?\b|often|usually|mostly|(?:non|un|in)-?deterministic|now and then"
    r"|not (?:always|every time|deterministic)|from time to time|once in\b|\d+ (?:in|(?:out )?of) \d+ "
    r"|(?:% |most |some )of the times?\b|(?:a few|several|some|multiple|many) (?:times|runs|tries|attempts))"
)
# In the names that a script uses: threads and processes, parallel data, random numbers, the clock,
# memory that is not initialised, and the order of a set.
_DEPENDS_ON_CHANCE = re.compile(
    r"(?i)thread|concurren|(?<!pre)process|async|trio|anyio|gevent|fork|distribut|parallel|workers|n_jobs"
    r"|joblib|dask|prefetch|interleave|autotune|snapshot|socket"
    r"|(?<!ope)rand|rng|shuffle|sample|choice|dropout|noise|uuid|secrets|hypothesis|faker"
    r"|^(?:time|sleep|now|utcnow|getpid|empty|empty_like|set|frozenset|hash|id|fit|train_on_batch|ray)$"
)
_OFTEN_FLAKY = ("crash", "timeout", "oom")  # kinds of symptom


def may_be_flaky(scenario: Scenario) -> bool:
    rule = scenario.rule
    kinds = [each.kind for each in (*rule.symptom, rule.learned) if each]
    if scenario.flaky or scenario.project or any(kind in _OFTEN_FLAKY for kind in kinds):
        return True
    modules = (text.decode(errors="replace") for name, text in scenario.files.items() if name.endswith(".py"))
    return any(map(_gives_a_sign, (scenario.code, *modules)))


def _gives_a_sign(code: str) -> bool:
    """The words count too, since the header has the title. Code that cannot be read may do anything."""
    statements = parse(code)
    if statements is None or SAYS_FLAKY.search(code):
        return True
    return any(_is_a_sign(node) for statement in statements for node in ast.walk(statement))


def _is_a_sign(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.AsyncFunctionDef():
            return True
        case (
            ast.Name(id=name)
            | ast.Attribute(attr=name)
            | ast.alias(name=name)
            | ast.keyword(arg=str(name))
            | ast.ImportFrom(module=str(name))
        ):
            return bool(_DEPENDS_ON_CHANCE.search(name))
    return False
