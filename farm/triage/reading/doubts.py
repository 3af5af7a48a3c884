"""Reasons why a script may not do what the reporter's did. If there is one, a pass proves nothing."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from farm.model.source import called_name, find_all, last_name
from farm.model.units import listing
from farm.triage.reading.flow import root_name
from farm.triage.reading.repairs import REINDENTED
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.syntax import parse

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

_DOWNLOADS = re.compile(
    r"load_data|get_file|from_pre(?:trained|set)|urlretrieve|urlopen|load_dataset|fetch_[a-z0-9]+\w*"
    r"|hf_hub_download|snapshot_download|download_and_prepare"
)
_MODULE_DOWNLOADS = re.compile(r"(?:tfds|tensorflow_datasets|hub)\.load|hub\.KerasLayer|requests\.get")
_HAS_TRAINED_WEIGHTS = re.compile(
    r"(?:MobileNet|ResNet|EfficientNet|VGG|DenseNet|Inception|NASNet|ConvNeXt)\w*(?:\d|Net|V\d|Small|Large|Tiny|Base)"
    r"|Xception|MobileNet"
)
_READS = re.compile(
    r"open|load|loadtxt|genfromtxt|fromfile|load_(?:model|weights|img|op_library)|imread|from_saved_model"
    r"|read_(?:csv|file|parquet|excel|json|pickle|table|hdf|feather)|(?:TFRecord|TextLine)Dataset|Interpreter"
    r"|\w+_from_directory|TFSMLayer|ImageFolder|import_meta_graph"
)
_WRITES = re.compile(r"(?i)\w*(?:save|write|dump|export|checkpoint)\w*|to_\w+|tofile|mkdir|makedirs|File")
_PATH_KEYWORD = re.compile(r"model_path|filepath|file|path|fname|directory|saved_model_dir|export_dir")

_TOP_FRAME = re.compile(r"""\s*File "(?![^"]*(?:-packages|runpy))[^"]*", line \d+, in <module>""")
_NOTEBOOK_FRAME = re.compile(r"\W*(?:<ipython-input|(?:Cell|Input) In ?\[)")
_MARKED_LINE = re.compile(r"-+> +\d+ +(\S.*)")


def doubts_about(reproducer: Reproducer, unknown_modules: list[str]) -> Iterator[str]:
    if reproducer.undefined:
        yield f"the script uses {code_list(sorted(reproducer.undefined))}, which the report does not define"
    if damaged := [line for snippet in reproducer.snippets for line in snippet.damaged]:
        yield f"left out {code_list(damaged, 1)}, which is not valid Python"
    if REINDENTED in reproducer.changes:
        yield REINDENTED
    if reproducer.left_out:
        start = reproducer.left_out[0].statements[0].text.strip().split("\n")[0][:60]
        yield f"left out a later block that may belong to the script, and starts with `{start}`"
    if unknown_modules:
        yield f"the script imports {code_list(unknown_modules)}: add what provides it to `dependencies`"
    if re.search(r"(?:from|import) google\.colab", reproducer.body):
        yield "the script uses Colab's own modules"
    yield from _missing_inputs(reproducer.nodes)
    defines = any(not statement.names.modules for statement in reproducer.statements)
    if defines and not reproducer.acts and not reproducer.entry_points:
        yield "the script only defines things, and calls none of them"


def steps_not_taken(post: str, prose: str, script: str) -> Iterator[str]:
    """What the report does with the script, besides running it once as it stands."""
    if _READS_ARGUMENTS.search(script) and (command := _WITH_ARGUMENTS.search(post)):
        yield f"the report runs `{command[0].strip()}`, and farm gives the script no arguments"
    if command := _WITH_OPTIONS.search(post):
        yield f"the report runs `{command[0]}`, and farm gives Python no options"
    if step := _BY_HAND.search(post):
        yield f"the report says `{step[0]}`, and farm runs the script once, as it stands"
    prose, post = _BUILD_OPTIONS.sub("", prose), _BUILD_OPTIONS.sub("", post)
    found = [*_NAMED_IN_WORDS.findall(prose), *_SET_IN_WORDS.findall(prose), *_SET_IN_A_COMMAND.findall(post)]
    by_name = {text.partition("=")[0].strip(): text for text in found}
    if settings := [text for name, text in by_name.items() if name not in script]:
        yield f"the report sets {code_list(settings)}, and the script does not: add it to `env` in the header"


def code_list(items: list[str], most: int = 4) -> str:
    return listing([f"`{item[:100]}`" for item in items], most)


def missing_statement(script: str, output: list[str]) -> str:
    """The statement at which the pasted traceback starts, if the script has none of its calls."""
    text = _failing_statement(output)
    in_script = {"print", *map(called_name, find_all(ast.Call, *parse(script) or []))}
    return "" if set(map(called_name, find_all(ast.Call, *parse(text) or []))) <= in_script else text


def _failing_statement(output: list[str]) -> str:
    """The outermost statement of the first traceback, or ""."""
    for index, (line, below) in enumerate(pairwise(output)):
        if _TOP_FRAME.match(line):
            return below.strip()
        if _NOTEBOOK_FRAME.match(line):
            marked = filter(None, map(_MARKED_LINE.match, output[index + 1 : index + 8]))
            return next((found[1] for found in marked), "")
    return ""


def _missing_inputs(nodes: list[ast.stmt]) -> Iterator[str]:
    """The first download, and the files that the script reads and does not write."""
    texts: dict[str, str] = {}  # the value of each variable that holds a fixed text
    for node in find_all(ast.Assign, *nodes):
        texts[last_name(node.targets[0])] = _text_of(node.value, texts)
    own = {getattr(node, "name", "") for node in nodes}
    downloads, read, written = [], [], set[str]()
    for call in find_all(ast.Call, *nodes):
        name, path = called_name(call), ""
        arguments = [_text_of(each, texts) for each in (*call.args, *(k.value for k in call.keywords))]
        opens_to_write = any(re.fullmatch(r"[wax]b?\+?", each) for each in arguments[1:])
        if _READS.fullmatch(name) and not opens_to_write:
            given = [*call.args, *(k.value for k in call.keywords if _PATH_KEYWORD.fullmatch(k.arg or ""))]
            path = _text_of(given[0], texts) if given else ""
        elif opens_to_write or _WRITES.fullmatch(name):
            written.update(_text_of(each, texts) for each in find_all(ast.expr, call))
        if name not in own and (_downloads(call) or re.match(r"(?:https?|gs|s3)://", path)):
            downloads.append(name)
        if path and "\n" not in path and not re.match(r"/proc|/dev|\w+://", path):
            read.append(path)
    if downloads:
        yield f"the script downloads (`{downloads[0]}`), and runs have no network"
    stems = tuple(filter(None, (path.removeprefix("./").rstrip("/") for path in written if len(path) > 2)))
    if paths := [path for path in dict.fromkeys(read) if not path.removeprefix("./").startswith(stems)]:
        yield f"the script reads {code_list(paths[:20])}, which the report does not include"


def _downloads(call: ast.Call) -> bool:
    name = called_name(call)
    if _DOWNLOADS.fullmatch(name) or _MODULE_DOWNLOADS.fullmatch(f"{root_name(call)}.{name}"):
        return True
    keywords = {each.arg: getattr(each.value, "value", "other") for each in call.keywords}
    weights = keywords.get("weights", bool(_HAS_TRAINED_WEIGHTS.fullmatch(name)))
    return weights == "imagenet" or True in (weights, keywords.get("download"), keywords.get("pretrained"))


def _text_of(node: ast.expr, texts: dict[str, str]) -> str:
    """The text that an expression stands for, or "" if that cannot be told."""
    match node:
        case ast.Constant(str(text)):
            return text[:300]
        case ast.Name(name):
            return texts.get(name, "")
        case ast.BinOp(ast.Name() | ast.Constant() as left, ast.Add(), ast.Constant(str(end))):
            return (start := _text_of(left, texts)) and (start + end)[:300]
    return ""
