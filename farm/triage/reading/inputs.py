"""What a script takes from outside itself: downloads, and files that only the reporter has."""

import ast
import re

from farm.model.source import called_name, find_all, last_name
from farm.triage.reading.flow import root_name

_DOWNLOADS = re.compile(
    r"load_data|get_file|from_pre(?:trained|set)|urlretrieve|urlopen|load_dataset|fetch_[a-z0-9]+\w*"
    r"|hf_hub_download|snapshot_download|download_and_prepare"
)
_DOWNLOADING_MODULES = {
    "tfds": "load",
    "tensorflow_datasets": "load",
    "hub": "load|KerasLayer",
    "requests": "get",
}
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
_PATH_KEYWORDS = (
    "model_path",
    "filepath",
    "file",
    "path",
    "fname",
    "directory",
    "saved_model_dir",
    "export_dir",
)


def download_in(nodes: list[ast.stmt]) -> str | None:
    """The name of the first call that needs the network."""
    own = {getattr(node, "name", "") for node in nodes}
    texts = _texts_by_name(nodes)
    for call in find_all(ast.Call, *nodes):
        name = called_name(call)
        keywords = {each.arg: getattr(each.value, "value", "other") for each in call.keywords}
        if name in own:
            continue
        if _DOWNLOADS.fullmatch(name) or re.fullmatch(
            _DOWNLOADING_MODULES.get(root_name(call), "(?!)"), name
        ):
            return name
        if keywords.get("weights", bool(_HAS_TRAINED_WEIGHTS.fullmatch(name))) in ("imagenet", True):
            return name
        if True in (keywords.get("download"), keywords.get("pretrained")):
            return name
        if _READS.fullmatch(name) and _path_of(call, texts).startswith(
            ("http://", "https://", "gs://", "s3://")
        ):
            return name
    return None


def files_read(nodes: list[ast.stmt]) -> list[str]:
    """The paths that the script reads and does not write."""
    texts = _texts_by_name(nodes)
    read: list[str] = []
    written: set[str] = set()
    for call in find_all(ast.Call, *nodes):
        arguments = [_text_of(each, texts) for each in (*call.args, *(k.value for k in call.keywords))]
        opens_to_write = any(re.fullmatch(r"[wax]b?\+?", each) for each in arguments[1:])
        if _READS.fullmatch(called_name(call)) and not opens_to_write:
            read.append(_path_of(call, texts))
        elif opens_to_write or _WRITES.fullmatch(called_name(call)):
            written.update(_text_of(each, texts) for each in find_all(ast.expr, call))
    stems = tuple(filter(None, (path.removeprefix("./").rstrip("/") for path in written if len(path) > 2)))
    paths = [path for path in read if path and "\n" not in path and not re.match(r"/proc|/dev|\w+://", path)]
    return [path for path in dict.fromkeys(paths) if not path.removeprefix("./").startswith(stems)][:20]


def _texts_by_name(nodes: list[ast.stmt]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for node in find_all(ast.Assign, *nodes):
        texts[last_name(node.targets[0])] = _text_of(node.value, texts)
    return texts


def _path_of(call: ast.Call, texts: dict[str, str]) -> str:
    given = [*call.args[:1], *(each.value for each in call.keywords if each.arg in _PATH_KEYWORDS)]
    return _text_of(given[0], texts) if given else ""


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
