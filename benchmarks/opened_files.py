"""Which of a TensorFlow release's files and dependencies the scripts of the real cases ever open.

It needs strace. The scripts run directly on this host, in farm's images. It has no target: the result is the
most that leaving things out of an image could save.
"""

import argparse
import re
import subprocess
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from benchmarks.real_cases import SCRIPTS
from farm.config.settings import load_settings
from farm.execution.opening import open_worker
from farm.images.image import Image
from farm.model.cell import Cell
from farm.model.units import format_size
from farm.system.control import Control

# They end by themselves, in a few seconds.
NAMES = ("adam_three_steps", "seeded_dense", "tnp_tile", "tf_op_on_keras_input", "log_feed_placeholder")


def opened_by(script: Path, root: Path) -> set[Path]:
    """A module whose bytecode was read counts as opened."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        trace = ["strace", "-f", "--seccomp-bpf", "-z", "-e", "trace=openat", "-o", log]
        subprocess.run(
            [*trace, root / "bin/python", "-B", script], cwd=folder, capture_output=True, timeout=300
        )
        paths = re.findall(r'openat\(\w+, "([^"]+)"', log.read_text())
    return {Path(re.sub(r"__pycache__/([^/.]+)\.[^/]+$", r"\1.py", path)).resolve() for path in paths}


def files_by_package(root: Path) -> dict[str, set[Path]]:
    """Without the metadata, which is read whenever anything lists the installed packages."""
    found = {}
    for each in distributions(path=[str(path) for path in root.glob("lib/python3*/site-packages")]):
        own = (Path(str(file.locate())) for file in each.files or () if ".dist-info" not in str(file))
        found[str(canonicalize_name(each.name))] = {path.resolve() for path in own if path.is_file()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=["2.7.0", "2.14.0", "2.17.0", "2.21.0"])
    releases = parser.parse_args().releases
    print("| Release | Download | In wheels never opened | The largest of those | Unpacked | Never opened |")
    print("|---|--:|--:|---|--:|--:|")
    with open_worker(load_settings({"runtime": "local"}), Control()) as (catalog, worker):
        for release in releases:
            lock = catalog.lock(Cell(release))
            with worker.lease(Image(lock)) as lease:
                opened = set().union(*(opened_by(SCRIPTS / f"{name}.py", lease.root) for name in NAMES))
                files = files_by_package(lease.root)
                sizes = {path: path.stat().st_size for own in files.values() for path in own}
            wheels = sorted(lock.having("dependency", "subject"), key=lambda file: -file.size)
            unused = [file for file in wheels if opened.isdisjoint(files.get(file.name, ()))]
            cells = (
                release,
                *(format_size(sum(file.size for file in each)) for each in (wheels, unused)),
                ", ".join(f"{file.name} ({format_size(file.size)})" for file in unused[:3]),
                format_size(sum(sizes.values())),
                format_size(sum(size for path, size in sizes.items() if path not in opened)),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
