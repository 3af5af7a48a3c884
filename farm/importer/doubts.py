"""Reasons why a script may not do what the reporter's did. If there is one, a pass proves nothing."""

import re

from farm.importer.inputs import download_in, files_read
from farm.importer.repairs import REINDENTED
from farm.importer.reproducer import Reproducer
from farm.importer.requirements import Requirements
from farm.importer.traced import Missing
from farm.model.units import listing

_VARIABLE = re.compile(
    r"\b((?:TF|XLA|KERAS|OMP|MKL|KMP|ONEDNN|DNNL|NCCL|AUTOGRAPH)_[A-Z0-9_]{1,60}) ?= ?[^\s`]{1,60}"
)
_READS_ARGUMENTS = re.compile(r"\bargv\b|argparse|absl\.flags|import flags|\bclick\.")
_WITH_ARGUMENTS = re.compile(r"\bpython[\d.]* +[\w./-]{1,100}\.py +[^\s`>|&][^`\n]{0,100}")


def doubts_about(
    reproducer: Reproducer, requirements: Requirements, prose: str, script: str, missing: Missing | None
) -> list[str]:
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
    # The report may say in words how to start the script, which farm does not apply.
    variables = (found[0] for found in _VARIABLE.finditer(prose) if found[1] not in script)
    if unset := list(dict.fromkeys(variables)):
        doubts.append(
            f"the report sets {_some(unset)}, and the script does not: add it to `env` in the header"
        )
    if _READS_ARGUMENTS.search(script) and (command := _WITH_ARGUMENTS.search(prose)):
        doubts.append(f"the report runs `{command[0].strip()}`, and farm gives the script no arguments")
    return doubts


def _some(items: list[str], most: int = 4) -> str:
    return listing([f"`{item[:100]}`" for item in items], most)
