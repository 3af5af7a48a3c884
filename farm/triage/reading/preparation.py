"""Finds a report's symptom, and changes the script just enough for a run to show it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from farm.model.verdict import Pattern
from farm.triage.reading.complaints import complaint_in
from farm.triage.reading.edits import with_opening
from farm.triage.reading.handlers import reveal
from farm.triage.reading.printed import Pasted
from farm.triage.reading.references import References, without_references
from farm.triage.reading.sentences import Reader
from farm.triage.reading.symptom import NO_ERROR, Symptom, symptom_of
from farm.triage.reading.values import wrong_value_in
from farm.triage.reading.wishes import wishes_in

_HIDDEN_WARNING = re.compile(r"(?:Deprecation|Resource|Import)Warning")  # Python hides them by default


@dataclass(frozen=True)
class Prepared:
    script: str
    symptom: Symptom
    changes: list[str]  # in words
    references: References


def prepare(script: str, output: list[str], pasted: list[Pasted], prose: str, reader: Reader) -> Prepared:
    """`output` is all of the post that is not code, and `prose` the part that a person wrote."""
    complaint = complaint_in(prose)
    references, value = References(script), None
    with suppress(RecursionError):  # an expression may be too deep to follow
        references = without_references(script, reader.modules, "\n".join(output))
        value = wrong_value_in(references.script, pasted, prose, complaint, reader, references)
    script = references.script
    symptom = symptom_of(output, prose, script, value)
    symptom = _accepting_the_wished_error(symptom, prose)
    script, changes = reveal(script, symptom.rule)
    if value and symptom.rule.wrong_values and value.script != script:
        script, changes = value.script, ["made the script print the values that the report shows"]
    elif NO_ERROR in symptom.rule.symptom:
        script += f'\nprint("{NO_ERROR.match}")\n'
        changes = ["added a last line that prints if the script raised no error"]
    elif _HIDDEN_WARNING.search(symptom.evidence):
        script = with_opening(script, 'import warnings\n\nwarnings.simplefilter("default")\n')
        changes += ["turned on the warnings that Python hides"]
    return Prepared(script, symptom, changes, references)


def _accepting_the_wished_error(symptom: Symptom, prose: str) -> Symptom:
    """An exception that the report asks for is the fix, unless the symptom has the same type."""
    rule = symptom.rule
    wants = (
        want
        for line in prose.split("\n")
        if "Error" in line
        for wish in wishes_in(line)
        for want in wish.wants
    )
    names = dict.fromkeys(name for want in wants if want.kind == "raises" for name in want.value.split())
    new = [
        name
        for name in names
        if name not in str(rule) and not any(each.line_in(name) for each in rule.accept)
    ]
    if not (rule.symptom and new) or rule.wrong_values:
        return symptom
    wished = Pattern("exception", rf"\A({'|'.join(new)})\b(?!.*keyword arg)")
    return replace(symptom, rule=replace(rule, accept=(*rule.accept, wished)))
