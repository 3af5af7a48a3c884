"""IPython's own syntax within a cell, turned into Python: magics, shell commands and requests for help."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.model.requirements import name_of
from farm.model.source import bound_names, parse
from farm.scenario.pip_lines import read_install

_TOKEN = re.compile(
    r"(?s)#[^\n]*|(\"\"\"|''')(?:\\.|.)*?\1|([\"'])(?:\\.|[^\\\n])*?\2|\\\n|(?P<mark>[][(){}\n])|(?P<end>\Z)"
)
_ESCAPED = re.compile(
    r"(?P<indent>[ \t]*)(?P<target>[\w.,\[\]'\"() *]+?\s*=[ \t]*)?"
    r"(?P<command>(?:!(?!=)|%[A-Za-z])(?:\\\n|.)*)"
)
_HELP = re.compile(r"([ \t]*)(?:\?.*|%{0,2}[\w.*\[\]]+(?:\(\))?[ \t]*\?\??[ \t]*)(?=\n|\Z)")
# What nbconvert writes in place of a magic or a shell command.
_SPELLED_OUT = re.compile(
    r"""(?m)^([ \t]*)get_ipython\(\)\.(system|magic|run_line_magic)\(u?(['"])([^\\\n]*?)\3"""
    r"""(?:, ?u?(['"])([^\\\n]*?)\5)?\)[ \t]*$"""
)
# IPython takes these without their % in a cell of one line.
_WITHOUT_A_SIGN = re.compile(
    r"(?:ls|pwd)$|(?:pip|conda|cd|ls|cat|mkdir|env|run|time|timeit|matplotlib|pylab|load_ext) +[\w./~-]"
)
_PIP = re.compile(
    r"(?m)(?:^|(?<=[;&|(])|(?<=\bthen)|(?<=\bdo))[ \t]*(?:sudo +|yes *\| *|[A-Z_]+=\S* +)*"
    r"(?:uv +|\S+ +-m +|\S*/)?pip[\d.]* +(?:-\S+ +)*(install|uninstall|list|freeze|show|check)\b"
    r"""((?:"[^"]*"|'[^']*'|\\\n|>&|[^;&|\n)])*)(?:\|(?!\|)[^;&\n)]*|&>[^;&\n)]*)?"""
)
_DOES_NOTHING = re.compile(r"(?:true|nvidia-smi[^;&|\n]*|#.*|[\s;&|])*")
_TIMERS = ("time", "timeit", "prun", "memit")
_TIMER_OPTIONS = re.compile(r"(?:-[nrpls] ?\w+ +|-[qtc] +|--no-raise-error +)*")
_SHELL_MAGICS = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir", "conda", "mamba", "pip", "uv")
# These change only what Jupyter shows, or how it reloads and debugs.
_FOR_THE_EYE = re.compile(
    r"matplotlib|config|autoreload|autosave|precision|pprint|xmode|colors|pdb|clear|reset|who|whos|history|lsmagic"
    r"|pinfo2?|pdoc|psource|quickref|magic|tensorboard|tensorflow_version|watermark|env"
)
_HARMLESS_EXTENSIONS = re.compile(
    r"autoreload|autotime|tensorboard|watermark|(?:line|memory)_profiler|\w+_black|google\.colab[\w.]*"
)
_PYLAB = "import numpy, matplotlib, numpy as np, matplotlib.pyplot as plt; from matplotlib.pylab import *"


class UnknownMagic(Exception):
    def __init__(self, magic: str, line: int) -> None:
        self.magic, self.line = magic, line


@dataclass
class Magics:
    requirements: list[str] = field(default_factory=list)  # from the `pip install` lines so far

    def as_python(self, text: str) -> str:
        """Each line keeps its number. Raises UnknownMagic."""
        if "\n" not in text.strip() and _WITHOUT_A_SIGN.match(text.strip()):
            text = text if " " in text.strip() and parse(text) else re.sub(r"(?=\S)", "%", text, count=1)
        return "".join(self._statements(_SPELLED_OUT.sub(_with_a_sign, text)))

    def _statements(self, text: str) -> Iterator[str]:
        start = 0
        while start < len(text):
            if found := _ESCAPED.match(text, start):
                command, target = found["command"].replace("\\\n", " ").strip(), found["target"] or ""
                is_in_a_call = target.count("(") > target.count(")") or target.count("'") % 2
                if not is_in_a_call and not target.count('"') % 2:
                    python = self._command(command, target)
                    if python is None:
                        raise UnknownMagic(command[:60], text.count("\n", 0, start) + 1)
                    yield found["indent"] + python + "\n" * found[0].count("\n")
                    start = found.end()
                    continue
            if found := _HELP.match(text, start):
                yield f"{found[1]}pass"
                start = found.end()
                continue
            end = _end_of_the_statement(text, start)
            yield text[start:end]
            start = end

    def _command(self, command: str, target: str) -> str | None:
        """`target` is the start of an assignment, if the command's value is assigned."""
        if command.startswith("!"):
            return self.shell(command.lstrip("!"), target, captures=command.startswith("!!"))
        name, _, rest = re.sub(r"\s+", " ", command[1:], count=1).partition(" ")
        if name.endswith("?"):
            return "pass"
        if name in _TIMERS:
            return _timed(name, without_timer_options(rest), target)
        if name in ("sx", "system"):
            return self.shell(rest, target, captures=True)
        if name in _SHELL_MAGICS:
            return self.shell(command[1:], target)
        if name in ("env", "set_env") and rest:
            variable, *value = re.split(r"\s*=\s*|\s+", rest, maxsplit=1)
            place = f'__import__("os").environ[{expanded(variable)}]'
            return f"{place} = {expanded(value[0])}" if value else target + place
        if name == "pwd":
            return f'{target}__import__("os").getcwd()'
        if target:
            return None
        if name == "cd":
            return f"_cd({expanded(rest.removeprefix('-q').strip())})"
        if name == "run" and (script := re.fullmatch(r"""(-i +)?["']?([\w./-]+\.py)["']?""", rest)):
            scope = "globals()" if script[1] else "None"
            return f'globals().update(__import__("runpy").run_path({script[2]!r}, {scope}, "__main__"))'
        if name == "pylab":
            return _PYLAB
        is_harmless = name in ("load_ext", "reload_ext") and _HARMLESS_EXTENSIONS.fullmatch(
            rest.split("#")[0].strip()
        )
        return "pass" if is_harmless or _FOR_THE_EYE.fullmatch(name) else None

    def shell(self, command: str, target: str = "", *, captures: bool = False, expands: bool = True) -> str:
        """pip never runs, so that it cannot change the version under test. farm installs its packages."""
        unmet = []

        def without_pip(found: re.Match[str]) -> str:
            if found[1] == "install":
                install = read_install(found[2].replace("\\\n", " "))
                self.requirements += [str(each) for each in install.requirements if name_of(each) != "pip"]
                unmet.extend(install.unmet)
            return " true "

        command, statements = _PIP.sub(without_pip, command), []
        if unmet:
            why = (
                "farm left out a part of `pip install`. It installs only packages that are named on an index."
            )
            statements.append(f"_not_run({why!r})")
        if target or captures or not _DOES_NOTHING.fullmatch(command):
            text = expanded(command) if expands else repr(command)
            statements.append(f"{target}_shell({text}{', capture=True' if target or captures else ''})")
        return "; ".join(statements) or "pass"


def expanded(text: str) -> str:
    """An expression for the text with the values of `$name` and `{expression}` in it."""
    return f"_expand({text!r})" if re.search(r"[${]", text) else repr(text)


def without_timer_options(text: str) -> str:
    return _TIMER_OPTIONS.sub("", f"{text} ", count=1).strip()


def _timed(timer: str, code: str, target: str) -> str | None:
    """The code runs once, and no time is printed."""
    statements = parse(code)
    if timer == "time":
        return target + code if code else "pass"
    if target or statements is None:
        return None
    if timer == "timeit" and any(map(bound_names, statements)):  # its variables are its own
        return f"exec({code!r}, {{**globals(), **locals()}})"
    return f"pass; {code}" if len(statements) > 1 else f"if True: {code}"  # its value is not shown


def _with_a_sign(call: re.Match[str]) -> str:
    sign = "!" if call[2] == "system" else "%"
    return f"{call[1]}{sign}{call[4].lstrip(sign)} {call[6] or ''}"


def _end_of_the_statement(text: str, start: int) -> int:
    """The place after the end of the line, where that is outside of all strings and brackets."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if mark := token["mark"]:
            depth += (mark in "([{") - (mark in ")]}")
            if mark == "\n" and depth <= 0:
                return token.end()
    return len(text)
