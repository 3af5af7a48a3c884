"""Runs on the Python that --here names, and prints what is installed there as one line of JSON."""

import glob
import json
import os
import platform
import sys

versions = {}  # type: dict[str, str]
origins = {}  # from a shared library's path to its package and version
for folder in filter(None, sys.path):
    for info in sorted(glob.glob(os.path.join(glob.escape(folder), "*-*.*-info"))):
        name, version = os.path.basename(info).rpartition(".")[0].split("-")[:2]
        versions.setdefault(name, version)
        if os.path.isfile(os.path.join(info, "RECORD")):
            with open(os.path.join(info, "RECORD"), errors="replace") as record:
                for path in (line.split(",")[0] for line in record if ".so" in line):
                    origins[os.path.realpath(os.path.join(folder, path))] = name, version
for meta in glob.glob(os.path.join(glob.escape(sys.prefix), "conda-meta", "*.json")):
    with open(meta) as file:
        package = json.load(file)
    for path in (path for path in package.get("files", ()) if ".so" in path):
        origins[os.path.realpath(os.path.join(sys.prefix, path))] = package["name"], package["version"]
paths = [sys.prefix, sys.base_prefix, os.path.dirname(os.path.realpath(sys.executable)), *sys.path[1:]]
print()  # ends any line that a start-up hook has printed
print(json.dumps([platform.python_version(), sys.executable, versions, origins, paths]))
