"""Runs as a scenario: it builds the wheel of source.tar.gz through the project's own build back end."""

import functools
import importlib
import json
import os
import shutil
import sys
import tarfile


def main() -> None:
    with open("request.json") as file:
        request = json.load(file)
    scratch = os.path.dirname(os.getcwd())
    source, built = os.path.join(scratch, "source"), os.path.join(scratch, "built")
    with tarfile.open("source.tar.gz") as archive:
        archive.extractall(source)
    os.chdir(os.path.join(source, request["folder"]))
    os.mkdir(built)
    sys.path[:1] = [os.path.abspath(folder) for folder in request["backend_path"]]
    module, _, attribute = request["backend"].partition(":")
    backend = functools.reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
    shutil.move(os.path.join(built, backend.build_wheel(built)), os.path.join(scratch, ".farm"))


if __name__ == "__main__":
    main()
