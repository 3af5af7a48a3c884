"""Failures that come from how a script was set up, and that say nothing about any release."""

import ast
import re
import sys
from collections.abc import Sequence
from pathlib import PurePosixPath

from farm.model.scenario import Scenario
from farm.model.signature import Signature
from farm.model.source import Source, source_of
from farm.oracles.signatures import normalise
from farm.subjects.packages import DISTRIBUTIONS
from farm.subjects.subject import Subject

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_NO_FILE = re.compile(
    r"(?i)no such file|not found|does(?: not|n't) exist|no file or directory|could not (?:open|find)"
    r"|unable to (?:\w+ )?open file|failed to find any matching files|no files matched"
)
_WRITES = re.compile(r"""(?:save|write|dump|export|mkdir|makedirs|\.to_)\w*\(|["'][wax]b?\+?["']""")
_BEFORE_A_PATH, _AFTER_A_PATH = r"""(?:['"/=]|: |at )""", r"""(?:['"/;,)]|\.? not found|\.?$|\. )"""
_HOLDS_A_PATH = re.compile(r"""\s*(\w+) = (?:["']|[\w.]*(?:Path|join)\()""")
_NO_ARGUMENT = re.compile(
    r"the following arguments are required|one of the arguments .* is required|Missing (?:argument|option)"
    r"|FATAL Flags parsing error"
)
_USAGE = re.compile(r"(?im)^(?:exit code \d+: )?usage\b")
_ERRORS_OF_A_SHORT_LIST = ("IndexError", "ValueError", "AssertionError")
_NO_NETWORK = re.compile(
    r"name resolution|Name or service not known|Network is unreachable|URL fetch failure|Failed to resolve"
)
_IN_HEADER = "to the script's header, between `# /// script` and `# ///`"


def unmet_need(signature: Signature, output: str, scenario: Scenario, subject: Subject) -> str | None:
    """What the script lacks and which line to add, if that is why it failed. `output` is all of the run's."""
    source = source_of(scenario.code)
    if signature.kind not in ("exception", "exit"):
        return None
    need = (
        _module(signature, scenario, subject)
        or (None if scenario.argv else _argument(signature, output, source))
        or _input(signature, source)
        or _file(signature, source, scenario.argv)
    )
    # A script may turn the error into a message of its own. Other errors are no longer about the need.
    if not need and signature.cause and (signature.kind == "exit" or signature.where.startswith("raise")):
        return unmet_need(signature.cause, "", scenario, subject)
    return need


def _module(signature: Signature, scenario: Scenario, subject: Subject) -> str | None:
    """A missing module that the script itself imports. Standard modules that Python removed do not count."""
    found = _NO_MODULE.fullmatch(signature.text)
    if not found or found[1] in sys.stdlib_module_names or found[1] == subject.modules[0]:
        return None
    module = found[1]
    needed_for_tests = module == "pytest" and not signature.path
    if not needed_for_tests and not re.search(rf"import.*\b{module}\b|from {module}\b", signature.where):
        return None
    distribution = DISTRIBUTIONS.get(module, module.replace("_", "-"))
    named = {re.split(r"[^\w.-]", each)[0].lower().replace("_", "-") for each in scenario.dependencies}
    if distribution.lower() in (*named, *subject.aliases):
        return None
    listed = ", ".join(f'"{each}"' for each in (*scenario.dependencies, distribution))
    return (
        f"the script needs the module {module}, which is not installed:"
        f" add `# dependencies = [{listed}]` {_IN_HEADER}"
    )


def _argument(signature: Signature, output: str, source: Source) -> str | None:
    if signature.kind == "exit":
        reads_arguments = any("argv" in line for line in source.lines)
        shows_usage = _USAGE.search(f"{signature.text}\n{output}")
        tests = (node for node in source.statements if isinstance(node, ast.If))
        guards = (node for node in tests if "len(sys.argv)" in ast.unparse(node.test))
        is_guarded = any(signature.where == source.text_of(node.body[-1].lineno) for node in guards)
        lacks = bool(_NO_ARGUMENT.search(output) or (reads_arguments and shows_usage) or is_guarded)
    else:
        lacks = "argv" in signature.where and signature.text.startswith(_ERRORS_OF_A_SHORT_LIST)
    if not lacks:
        return None
    return "the script needs command-line arguments: add them at the end of farm's command, after `--`"


def _input(signature: Signature, source: Source) -> str | None:
    has_input = any("sys.stdin =" in line for line in source.lines)
    reads_stdin = "sys.stdin" in signature.where and not has_input
    if reads_stdin or signature.text.startswith("EOFError: EOF when reading a line"):
        return (
            "the script waits for input, and farm gives it none:"
            ' add `import io, sys; sys.stdin = io.StringIO("ANSWER\\n")` at its top'
        )
    variable = re.fullmatch(r"KeyError: '(\w+)'", signature.text)
    if variable and "environ[" in signature.where and variable[1] in signature.where:
        return (
            f"the script reads the variable {variable[1]}, which is not set in the sandbox:"
            f" pass `--env {variable[1]}`,"
            f' or add `# [tool.farm]` and `# env = {{ {variable[1]} = "VALUE" }}` {_IN_HEADER}'
        )
    if _NO_NETWORK.search(signature.text):
        return f"the script downloads something, and runs have no network: {_add_file('FILE')}"
    return None


def _file(signature: Signature, source: Source, arguments: Sequence[str]) -> str | None:
    """A file that the script names and does not write. One that it wrote and cannot find may be the bug."""
    message = signature.text.partition(": ")[2]
    if re.match(r"assert .*\b(?:exists|isfile|is_file)\(", signature.where):
        message = signature.where
    elif not _NO_FILE.search(signature.text):
        return None
    is_about_files = bool(re.match(r"(?:File)?NotFoundError|OSError", signature.text))
    for text in (*source.strings, *(word.rpartition("=")[2] for word in arguments)):
        name = PurePosixPath(text).name if len(text) < 500 and "\n" not in text else ""
        if not name or not (is_about_files or PurePosixPath(name).suffix) or " " in name[-5:]:
            continue
        # A path in a message may have lost its folders, and the script may have built it from several texts.
        whole_name = rf"{_BEFORE_A_PATH}([\w.-]*{re.escape(normalise(name))}[\w.-]*?){_AFTER_A_PATH}"
        if (found := re.search(whole_name, f": {message}")) and len(name) > 2:
            parts = [each for each in source.strings if len(each) > 2 and each in found[1]]
            if any(is_written(part, source) for part in (text, *parts)):
                return None
            path = text if found[1] == normalise(name) else found[1]
            return f"the script needs the file {path}, which is not in the sandbox: {_add_file(path)}"
    return None


def is_written(path: str, source: Source) -> bool:
    """Whether a line that names the file, or a variable that holds its name, looks like writing."""
    lines = [line for line in source.lines if path in line]
    for variable in [found[1] for found in map(_HOLDS_A_PATH.match, lines[:5]) if found]:
        lines += [line for line in source.lines if re.search(rf"\b{variable}\b", line)]
    return any(_WRITES.search(line.replace(path, "")) for line in lines)


def _add_file(path: str) -> str:
    parts = PurePosixPath(path)
    beside = parts.name if parts.is_absolute() or ".." in parts.parts else str(parts)
    return (
        f'put the file beside the script, and add `# [tool.farm]` and `# files = ["{beside}"]` {_IN_HEADER},'
        f" or pass `--data {beside.partition('/')[0]}`"
    )
