"""Reasons why a script may not do what the reporter's did. If there is one, a pass proves nothing."""

import re

from farm.model.units import listing
from farm.triage.reading.inputs import download_in, files_read
from farm.triage.reading.repairs import REINDENTED
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import Requirements
from farm.triage.reading.traced import Missing

_NAME = r"(?:[A-Z][A-Z0-9]{0,30}(?:_[A-Z0-9]{1,30}){1,8}|PYTHON[A-Z]{2,30}|LANG|TZ)"
_SET_IN_WORDS = re.compile(rf"\b{_NAME} ?= ?[^\s`]{{1,60}}")
_NAMED_IN_WORDS = re.compile(rf"(?i:\b(?:variable|env var|set|setting|export))\W{{1,3}}({_NAME})\b")
_SET_IN_A_COMMAND = re.compile(rf"(?<![\w(-]){_NAME}=[^\s,]{{1,200}}(?!\S)")
_BUILD_OPTIONS = re.compile(rf"\b(?:{_NAME}=[^\s,]{{0,60}}, ){{2}}.*")  # as a library prints them
_READS_ARGUMENTS = re.compile(r"\bargv\b|argparse|absl\.flags|import flags|\bclick\.")
_WITH_ARGUMENTS = re.compile(r"\bpython[\d.]* +[\w./-]{1,100}\.py +[^\s`>|&][^`\n]{0,100}")
_WITH_OPTIONS = re.compile(r"\bpython[\d.]* +-(?:W ?error|X ?(?:dev|utf8)|OO?|bb)\b")
_BY_HAND = re.compile(
    r"(?i)\bun-?comment\w*[^\n.`]{0,60}\b(?:trigger|reproduce|see|get|cause|error|crash|fail|bug|break)\w*"
    r"|\brun (?:it|this|the script) (?:twice|a second time)|\bon the second run\b"
)


def doubts_about(reproducer: Reproducer, requirements: Requirements, missing: Missing | None) -> list[str]:
    code = reproducer.body
    damaged = [line for snippet in reproducer.snippets for line in snippet.damaged]
    doubts = []
    if undefined := sorted(reproducer.undefined):
        doubts.append(f"the script uses {_some(undefined)}, which the report does not define")
    if damaged:
        doubts.append(f"left out {_some(damaged, 1)}, which is not valid Python")
    if REINDENTED in reproducer.changes:
        doubts.append(REINDENTED)
    if reproducer.left_out:
        start = reproducer.left_out[0].statements[0].text.strip().split("\n")[0][:60]
        doubts.append(f"left out a later block that may belong to the script, and starts with `{start}`")
    if unknown := requirements.unknown:
        doubts.append(f"the script imports {_some(unknown)}: add what provides it to `dependencies`")
    if "from google.colab" in code or "import google.colab" in code:
        doubts.append("the script uses Colab's own modules")
    if download := download_in(reproducer.nodes):
        doubts.append(f"the script downloads (`{download}`), and runs have no network")
    if paths := files_read(reproducer.nodes):
        doubts.append(f"the script reads {_some(paths)}, which the report does not include")
    defines = any(not statement.names.modules for statement in reproducer.statements)
    if defines and not reproducer.acts and not reproducer.entry_points:
        doubts.append("the script only defines things, and calls none of them")
    if missing and not missing.can_be_added:
        doubts.append(f"the report's traceback starts at {_some([missing.text])}, which the script lacks")
    return doubts


def steps_not_taken(post: str, script: str) -> list[str]:
    """What the report does with the script, besides running it once as it stands."""
    doubts = []
    if _READS_ARGUMENTS.search(script) and (command := _WITH_ARGUMENTS.search(post)):
        doubts.append(f"the report runs `{command[0].strip()}`, and farm gives the script no arguments")
    if command := _WITH_OPTIONS.search(post):
        doubts.append(f"the report runs `{command[0]}`, and farm gives Python no options")
    if step := _BY_HAND.search(post):
        doubts.append(f"the report says `{step[0]}`, and farm runs the script once, as it stands")
    return doubts


def unset_variables(prose: str, post: str, script: str) -> list[str]:
    """A report may say how to start the script in a way that farm does not apply."""
    prose, post = _BUILD_OPTIONS.sub("", prose), _BUILD_OPTIONS.sub("", post)
    found = [*_NAMED_IN_WORDS.findall(prose), *_SET_IN_WORDS.findall(prose), *_SET_IN_A_COMMAND.findall(post)]
    by_name = {text.partition("=")[0].strip(): text for text in found}
    if settings := [text for name, text in by_name.items() if name not in script]:
        return [f"the report sets {_some(settings)}, and the script does not: add it to `env` in the header"]
    return []


def _some(items: list[str], most: int = 4) -> str:
    return listing([f"`{item[:100]}`" for item in items], most)
