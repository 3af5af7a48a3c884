"""Python statements, picked out of lines that also hold prose, prompts and output."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.importer.logs import FRAME, starts_log
from farm.importer.names import Names, is_importable, names_in
from farm.importer.printed import REPR, is_printed_line, labels_in
from farm.importer.repairs import repairs_of
from farm.importer.report import CUT

_PROMPT = re.compile(r"\s*(?:>>>|>>(?= )|In ?\[[\d ]*\]:|\(Pdb\)|ipdb>) ?")
_CONTINUATION = re.compile(r"\s*(?:\.{3,}:|\.\.\.(?= |$)|\u2026) ?")
_TOKEN = re.compile(r"""#.*|\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[()\[\]{}]""")
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_OPENER = re.compile(r"(?:async +)?(?:def|class|if|elif|else|for|while|with|try|except|finally)\b")
# How a line of code starts, and prose seldom does. One of these that does not parse is damaged code.
_CODE_LIKE = re.compile(
    r"(?:def \w+\(|class \w+[(:]|with [\w.]+\(|for [\w, ()]+ in .*:$|@[\w.]+\(|@tf\.|try:$|print[ (]"
    r"|import [\w.]+(?: as \w+)?(?:$| import)|from [\w.]+ import |[a-z_][\w.]*(?:, ?\w+)* ?= ?[\w.]+\("
    r"|(?!tf\.Tensor\()[a-z_]\w*(?:\.\w+)+\((?!.*\)[.,]? +[a-z]+ ))"
)
_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_FOR_FUNCTIONS = (ast.Return, ast.Break, ast.Continue, ast.Global, ast.Nonlocal)


@dataclass(frozen=True)
class Statement:
    text: str  # with the comments and blank lines before it
    nodes: list[ast.stmt]
    names: Names

    @property
    def acts(self) -> bool:
        return not all(isinstance(node, _DECLARATIONS) for node in self.nodes)


@dataclass
class Run:
    """Statements that stand together, and the line of prose before them."""

    lead: str
    statements: list[Statement] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)  # lines that look like code and do not parse
    changes: list[str] = field(default_factory=list)
    in_log: bool = False  # it starts after a log has, and not at a prompt
    cut: bool = False  # it runs into a part of the report that was not read


def parse(code: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as a bad escape in a stranger's string
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Scanner:
    """Reads one block. `known` holds the names that the post has defined so far, and grows."""

    def __init__(self, lines: list[str], known: set[str], *, fenced: bool, lead: str) -> None:
        self.lines, self.prompted = _without_prompts(lines)
        self.known, self.fenced = known, fenced
        self.runs = [Run(lead)]
        self.rest: list[str] = []  # prose and output
        self.labels: set[str] = set()  # with which this block's `print` calls start their lines
        self._comments: list[str] = []
        self._in_output = False
        self._log_indent = 0
        # An open bracket on every line would make each of them scan to the end.
        self._allowance = 3 * sum(map(len, lines)) + 4 * len(lines) + 2000
        index = 0
        while index < len(self.lines):
            index = self._step(index)
        self._end_run()
        self.runs = [run for run in self.runs if run.statements or run.damaged]

    def _step(self, index: int) -> int:
        line = self.lines[index]
        text = line.strip(" \t")
        if text == CUT:
            self.runs[-1].cut = bool(self.runs[-1].statements) and not self._in_output
            self._end_run()
            self._in_output = True
        elif not text or text.startswith("#"):
            self._comments.append(text)
        elif not self._is_output(index) and (end := self._take(index)):
            return end
        else:
            self._leave(index)
        return index + 1

    def _is_output(self, index: int) -> bool:
        line = self.lines[index]
        if index in self.prompted:
            return False
        if starts_log(line):
            return True
        if not self._in_output:
            return False
        # A traceback quotes source lines, so after output only a fresh start counts as code.
        if FRAME.match(self.lines[index - 1][:500]) or _indent(line) > self._log_indent:
            return True
        return bool(self.lines[index - 1].strip()) and not re.match(r"\s*(?:import|from) ", line)

    def _take(self, index: int) -> int | None:
        """Adds the statement that starts here, and returns where it ends."""
        run = self.runs[-1]
        for end, text, change in self._readings(index):
            self._allowance -= len(text)
            if not (nodes := parse(text)):
                continue
            names = names_in(nodes)
            if not self._is_code(nodes[0], names, text):
                return None
            if index not in self.prompted and is_printed_line(nodes[0], text, self.labels):
                return None
            if self._was_a_slip(index, end):
                return end
            if not self.fenced and not run.statements:
                self._flush_comments()  # above code in running text, they may be headings
            run.in_log |= self._in_output and not run.statements and index not in self.prompted
            run.statements.append(Statement("\n".join([*self._comments, text]), nodes, names))
            run.changes += filter(None, (change, "removed prompts" if index in self.prompted else ""))
            self.known |= names.defined
            self.labels |= labels_in(text)
            self._comments = []
            self._in_output, self._log_indent = index in self.prompted, _indent(self.lines[index])
            return end
        return None

    def _readings(self, index: int) -> Iterator[tuple[int, str, str]]:
        """(end, text, what was changed), the most literal first."""
        end = self._end_of_statement(index)
        margin = self.lines[index][: _indent(self.lines[index])]
        text = "\n".join(line.removeprefix(margin) for line in self.lines[index:end])
        yield end, text, ""
        if self._allowance > 0:
            following = (
                self.lines[end : end + 200] if text.endswith(":") or text.startswith(("@", "try:")) else []
            )
            for more, repaired, change in repairs_of(text, [line.removeprefix(margin) for line in following]):
                yield end + more, repaired, change

    def _end_of_statement(self, start: int) -> int:
        lines, margin = self.lines, _indent(self.lines[start])
        first = lines[start].lstrip()
        end = index = self._end_of_line(start)
        decorating = first.startswith("@")
        if not decorating and not _OPENER.match(first):
            return end
        while index < len(lines) and self._allowance > 0:
            text = lines[index].strip(" \t")
            self._allowance -= 1
            if not text or text.startswith("#"):
                index += 1
                continue
            if _indent(lines[index]) <= margin and not decorating and not _CLAUSE.match(text):
                break
            if decorating and not re.match(r"@|def |class |async ", text):
                break
            decorating = decorating and text.startswith("@")
            end = index = self._end_of_line(index)
        return end

    def _end_of_line(self, start: int) -> int:
        """Where the logical line ends: past open brackets, long strings and backslashes."""
        depth, quote = 0, ""
        for index in range(start, len(self.lines)):
            line, position = self.lines[index], 0
            self._allowance -= 1 + len(line) // 2
            while True:
                if quote:
                    if (position := line.find(quote, position)) < 0:
                        break
                    quote, position = "", position + 3
                if not (token := _TOKEN.search(line, position)):
                    break
                position = token.end()
                quote = token[0] if token[0] in ('"""', "'''") else ""
                depth += (token[0] in "([{") - (token[0] in ")]}")
            if not quote and depth <= 0 and not line.endswith("\\"):
                return index + 1
            if self._allowance <= 0 or (not quote and depth > 200):
                break
        return start + 1

    def _is_code(self, node: ast.stmt, names: Names, text: str) -> bool:
        """Whether something that parses was meant as code: `Note: x`, `Killed` and `[1, 2]` parse too."""
        if isinstance(node, _FOR_FUNCTIONS) or (isinstance(node, ast.AnnAssign) and not node.value):
            return False
        familiar = all(name in self.known or is_importable(name) for name in names.needed)
        if isinstance(node, ast.AnnAssign):
            return familiar
        if isinstance(node, ast.Assign) and not any(isinstance(n, ast.Call) for n in ast.walk(node)):
            return familiar or self.fenced or bool(self.runs[-1].statements)
        if not isinstance(node, ast.Expr):
            return True
        if isinstance(node.value, ast.Call):
            called = text.partition("(")[0]
            if REPR.fullmatch(called) and called not in self.known:
                return called == "tf.Tensor" and "shape=" not in text and familiar
            return familiar or not called.endswith(" ")
        if isinstance(node.value, ast.Constant):
            return text.startswith(('"""', "'''")) and (self.fenced or bool(self.runs[-1].statements))
        if not self.fenced and not self.runs[-1].statements:
            return False
        return bool(names.needed) and familiar and not re.match(r"- |\* |\[?\w+\(name=", text)

    def _was_a_slip(self, index: int, end: int) -> bool:
        """A typo at the prompt, which the session went on from."""
        if index not in self.prompted:
            return False
        for later in range(end, min(end + 8, len(self.lines))):
            if later in self.prompted:
                return any(line.startswith("NameError") for line in self.lines[end:later])
        return False

    def _leave(self, index: int) -> None:
        line = self.lines[index]
        text = line.strip()
        if starts_log(line):
            if not self._in_output:
                self._log_indent = _indent(line) if not FRAME.match(line[:500]) else 0
            self._in_output = True
        elif not self._is_output(index) and (_CODE_LIKE.match(text[:300]) or self._elides(text)):
            self.runs[-1].damaged.append(text[:100])
            return
        if self.fenced or index - 1 in self.prompted or (self._in_output and self.prompted):
            self._flush_comments()
        else:
            self._end_run()
            self.runs[-1].lead = text[-300:]
        self.rest.append(line)

    def _elides(self, text: str) -> bool:
        return text == "..." and self.fenced and bool(self.runs[-1].statements)

    def _flush_comments(self) -> None:
        self.rest += self._comments
        self._comments = []

    def _end_run(self) -> None:
        self._flush_comments()
        if self.runs[-1].statements or self.runs[-1].damaged:
            self.runs.append(Run(""))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _without_prompts(lines: list[str]) -> tuple[list[str], set[int]]:
    """The lines, and the indexes of those that were typed at a prompt."""
    bare, prompted, quotes = [], set[int](), 0
    for index, line in enumerate(lines):
        prompt = _PROMPT.match(line) or (_CONTINUATION.match(line) if index - 1 in prompted else None)
        if prompt and quotes % 2 == 0:  # a doctest inside a docstring keeps its prompts
            prompted.add(index)
            line = line[prompt.end() :]
        else:
            quotes += line.count('"""') + line.count("'''")
        bare.append(line)
    return bare, prompted
