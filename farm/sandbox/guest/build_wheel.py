"""Runs as a scenario: it builds the wheel of source.tar.gz through the project's own build back end.

What it gives back goes into farm's folder, with the suffix .built.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import shutil
import sys
import tarfile

UNPACKED = 946684800  # the modification time that farm gives to a project's own files
WORK = os.getcwd()
SCRATCH = os.path.dirname(WORK)


def product(name: str) -> str:
    return os.path.join(SCRATCH, ".farm", name + ".built")


def keep_generated_files(source: str) -> None:
    """An editable build writes into the source: compiled modules, or a file with the version."""
    with tarfile.open(product("generated.tar.gz"), "w:gz", compresslevel=1) as archive:
        for folder, _, names in os.walk(source):
            for path in (os.path.join(folder, name) for name in names):
                if os.lstat(path).st_mtime != UNPACKED and not os.path.islink(path):
                    os.utime(path, (UNPACKED, UNPACKED))
                    archive.add(path, os.path.relpath(path, source))
    with open(product("built_in"), "w") as file:
        file.write(source)


def set_up_the_compiler() -> None:
    """Up to 3.8, conda's Python expects the system's C library, with its crypt.h, beside the compiler."""
    headers = os.path.join(SCRATCH, "headers")
    os.mkdir(headers)
    open(os.path.join(headers, "crypt.h"), "w").close()  # Python.h includes it, and uses nothing of it
    os.environ.update(CC="gcc", CXX="g++", LDSHARED="gcc -shared", CPATH=headers)


def main() -> None:
    with open("request.json") as file:
        request = json.load(file)
    source, built = os.path.join(SCRATCH, "source"), os.path.join(SCRATCH, "built")
    with tarfile.open("source.tar.gz") as archive:
        archive.extraction_filter = lambda member, _: member  # links are as the project has them
        archive.extractall(source)
    os.chdir(os.path.join(source, request["folder"]))
    os.mkdir(built)
    if request["needs_a_compiler"] and sys.version_info < (3, 9):
        set_up_the_compiler()
    sys.path[:1] = [os.path.abspath(folder) for folder in request["backend_path"]]
    module, _, attribute = request["backend"].partition(":")
    backend = functools.reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
    kind = "editable" if request["editable"] and hasattr(backend, "build_editable") else "wheel"
    needs: list[str] = getattr(backend, f"get_requires_for_build_{kind}", list)() if request["asks"] else []
    if set(needs) - set(request["requires"]):
        with open(product("needs.json"), "w") as target:
            json.dump(needs, target)
        return
    wheel = getattr(backend, f"build_{kind}")(built)
    shutil.move(os.path.join(built, wheel), product(wheel))
    if request["editable"]:
        keep_generated_files(source)


if __name__ == "__main__":
    main()
