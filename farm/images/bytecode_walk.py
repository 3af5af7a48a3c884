"""Compiles the modules that importing some roots would load, without running any of them.

It runs on the image's own Python (3.7 syntax), as: bytecode_walk.py IMAGE PREFIX ROOTS [OTHER_IMAGE...].
It follows module-level import statements. What it misses is compiled in each run: slower, but the same.
Another image's bytecode is linked where its source has the same path and the same bytes.
"""

from __future__ import annotations

import gc
import marshal
import opcode
import os
import sys
import warnings
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from concurrent.futures import Executor
    from types import CodeType

IMPORT_NAME, IMPORT_FROM = opcode.opmap["IMPORT_NAME"], opcode.opmap["IMPORT_FROM"]
LOAD_CONST, LOAD_SMALL_INT = opcode.opmap["LOAD_CONST"], opcode.opmap.get("LOAD_SMALL_INT")
UNCHECKED_HASH = b"\1\0\0\0"
STAMP = 946684800  # the cache's mark of a file that is as it was built
PR_SET_PDEATHSIG, SIGKILL = 1, 9
MOST_PROCESSES = 8
WORTH_SHARING = 100  # modules in one level


def imports(code: CodeType, package: str) -> Iterator[str]:
    module, extended = "", 0
    constants: list[object] = [0, 0]
    top = package.partition(".")[0] + "."
    shift = 2 if sys.version_info >= (3, 15) else 0
    for operation, argument in zip(code.co_code[::2], code.co_code[1::2]):
        argument |= extended
        extended = argument << 8 if operation == opcode.EXTENDED_ARG else 0
        if operation in (LOAD_CONST, LOAD_SMALL_INT):
            constants.append(code.co_consts[argument] if operation == LOAD_CONST else argument)
        elif operation == IMPORT_NAME:
            level = constants[-2] if isinstance(constants[-2], int) else 0
            parent = package.rsplit(".", level - 1)[0] if level > 0 else ""
            module = ".".join(filter(None, (parent, code.co_names[argument >> shift])))
            yield module
        elif operation == IMPORT_FROM:
            yield module + "." + code.co_names[argument]
    # A lazy loader is given its module by name.
    yield from (
        name for name in constants if isinstance(name, str) and name.startswith(top) and len(name) < 200
    )


def aliases(module: str) -> Iterator[str]:
    """Where import hooks really find a module."""
    top, dot, rest = module.partition(".")
    yield top + "_core" + dot + rest  # some releases keep their code in a second package
    if rest.startswith("extern."):  # setuptools and pkg_resources
        yield top + "._vendor" + rest[6:]
    if top == "distutils":
        yield from ("setuptools._" + module, "_distutils_hack.override")


def read_unchanged(path: str) -> bytes | None:
    """The file's content, or None if it was written to, since its bytecode is then out of date."""
    with open(path, "rb") as file:
        return file.read() if os.fstat(file.fileno()).st_mtime == STAMP else None


class Walk:
    def __init__(self, image: str, prefix: str, others: list[str]) -> None:
        self.image, self.prefix, self.others = image, prefix, others
        library = "lib/python{}.{}".format(*sys.version_info)
        self.search = [library, library + "/site-packages"]
        self.tops = {name.partition(".")[0] for f in self.search for name in os.listdir(image + "/" + f)}

    def source(self, module: str) -> str | None:
        for folder in self.search if module.partition(".")[0] in self.tops else ():
            for ending in ("/__init__.py", ".py"):
                path = folder + "/" + module.replace(".", "/") + ending
                if os.path.isfile(self.image + "/" + path):
                    return path
        return None

    def borrow(self, path: str, source: bytes, target: str) -> None:
        for other in self.others:
            theirs = cache_from_source(other + "/" + path)
            try:
                if os.stat(theirs).st_mtime == STAMP and read_unchanged(other + "/" + path) == source:
                    os.link(theirs, target)
                    return
            except OSError:
                continue

    def code(self, path: str) -> CodeType | None:
        target = cache_from_source(self.image + "/" + path)
        with open(self.image + "/" + path, "rb") as file:
            source = file.read()
        if not os.path.exists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            self.borrow(path, source, target)
        if os.path.exists(target):
            with open(target, "rb") as file:
                return marshal.loads(file.read()[16:])  # type: ignore[no-any-return]
        try:
            code = compile(source, self.prefix + "/" + path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        with open(target, "wb") as output:
            output.write(MAGIC_NUMBER + UNCHECKED_HASH + source_hash(source) + marshal.dumps(code))
        return code


def follow(module: str, path: str) -> list[str]:
    """Compiles a module, and returns what it imports."""
    if "/site-packages/" not in path and os.path.exists(cache_from_source(walk.image + "/" + path)):
        return []  # the standard library comes with its bytecode
    code = walk.code(path)
    package = module if path.endswith("/__init__.py") else module.rpartition(".")[0]
    return list(set(imports(code, package))) if code else []


def start_helpers() -> Executor | None:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    cores = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
    try:
        return (
            ProcessPoolExecutor(cores, get_context("fork"), die_with, (os.getpid(),)) if cores > 1 else None
        )
    except (OSError, NotImplementedError):  # a host with no semaphores
        return None


def die_with(parent: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)


def compile_from(roots: list[str]) -> None:
    """Breadth first, so that each level can be shared out among the cores."""
    helpers: Executor | None = None
    seen, waiting = {""}, ["_distutils_hack", *roots]  # a .pth file imports that in every interpreter
    while waiting:
        level: dict[str, str] = {}  # path to module
        while waiting:
            module = waiting.pop()
            if module not in seen:
                seen.add(module)
                waiting += [module.rpartition(".")[0], *filter(walk.source, aliases(module))]
                path = walk.source(module)
                if path:
                    level[path] = module
        if not helpers and len(level) >= WORTH_SHARING:
            helpers = start_helpers()
        work = follow, level.values(), level
        found = helpers.map(*work, chunksize=1 + len(level) // 64) if helpers else map(*work)
        waiting = [name for names in found for name in names]
    if helpers:
        helpers.shutdown()


if __name__ == "__main__":
    gc.disable()
    warnings.simplefilter("ignore")
    walk = Walk(sys.argv[1], sys.argv[2], sys.argv[4:])
    compile_from(sys.argv[3].split(","))
