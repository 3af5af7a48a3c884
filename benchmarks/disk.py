"""The disk that the first release of every 2.x minor takes in farm's cache, and in one venv for each.

farm's side is `du` of its images and layers, Pythons included. A venv's is the same files and the same
bytecode with no sharing and no Python, plus the headers, which are sized from each wheel's listing.
"""

import re
import subprocess
from contextlib import ExitStack
from pathlib import PurePosixPath

from farm.config.settings import load_settings
from farm.execution.opening import open_worker
from farm.images.image import Image
from farm.model.cell import Cell
from farm.model.units import GIB
from farm.model.versions import minor_of
from farm.system.control import Control

BLOCK = 4096


def du(*folders):
    """Hard links count once."""
    return int(subprocess.check_output(["du", "-scB1", *folders]).splitlines()[-1].split()[0])


def listed(catalog, lock, *, headers):
    with catalog.web.open_wheel(lock.having("subject")[0]) as wheel:
        pattern = catalog.subject.headers
        return [member for member in wheel.infolist() if bool(re.search(pattern, member.filename)) == headers]


def blocks(size):
    return -(-size // BLOCK)


def distinct(catalog, locks):
    """What no sharing of files could go below, with no Python and no dependency."""
    files = {(m.CRC, m.file_size) for lock in locks for m in listed(catalog, lock, headers=False)}
    return BLOCK * sum(blocks(size) for _, size in files)


def headers(catalog, lock):
    members = listed(catalog, lock, headers=True)
    folders = {PurePosixPath(member.filename).parent for member in members}
    return BLOCK * (len(folders) + sum(blocks(member.file_size) for member in members))


def main():
    with open_worker(load_settings(), Control()) as (catalog, worker), ExitStack() as stack:
        releases = catalog.select("tensorflow", ["2..2"])
        firsts = {minor_of(version): version for version in reversed(releases)}.values()
        images = [Image(catalog.lock(Cell(version))) for version in firsts]
        roots = [stack.enter_context(worker.images.lease(image)).root for image in images]
        layers = {catalog.layers.cache.files(layer.key) for image in images for layer in image.layers}
        own = du(*layers, *roots)
        venvs = sum(
            du(root / i.site) + headers(catalog, i.lock) for root, i in zip(roots, images, strict=True)
        )
        floor = distinct(catalog, [image.lock for image in images])
    print(f"{len(images)} releases: farm {own / GIB:.1f} GiB, venvs {venvs / GIB:.1f} GiB")
    print(f"TensorFlow's own files, each distinct one once: {floor / GIB:.1f} GiB")
    print(f"farm takes {1 - own / venvs:.1%} less (target: 25%)")


if __name__ == "__main__":
    main()
