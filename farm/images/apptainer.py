"""Joins the Apptainer sandbox to its base, which is a folder in the cache."""

import os
import tarfile
from contextlib import ExitStack
from pathlib import Path

from farm.cache.entries import Entry
from farm.config.settings import Settings
from farm.images.base import assemble, own_name, recipe
from farm.images.image import Images
from farm.model.digest import digest
from farm.model.errors import HostError
from farm.model.run import Gpu
from farm.sandbox.apptainer import Apptainer, ApptainerRuntime
from farm.sandbox.interface import Runtime
from farm.system.control import Control

_MOUNT_POINTS = ("dev", "proc", "sys", "tmp")


def open_runtime(settings: Settings, gpus: tuple[Gpu, ...], images: Images, control: Control) -> Runtime:
    apptainer, cache, wanted = Apptainer(control), images.cache, settings.base
    changed = wanted and os.path.exists(wanted) and (os.path.abspath(wanted), os.stat(wanted).st_mtime_ns)
    key = f"base-{digest(wanted or own_name(), changed)}"

    def build(folder: Path, spare: Path) -> Entry:
        name = wanted or recipe()["image"]
        try:
            with control.progress.doing(f"unpacking {name}"):
                apptainer.unpack(name, spare / "pulled", spare)
            (spare / "pulled").replace(folder)
        except HostError as error:
            if wanted:
                raise HostError(f"Apptainer cannot get {wanted} ({error})", "check or drop --base") from None
            with tarfile.open(assemble(spare, control)) as archive:
                archive.extractall(folder, filter="tar")
        for name in _MOUNT_POINTS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        return Entry("the base for Apptainer")

    with ExitStack() as stack:
        stack.enter_context(cache.pin(key))
        cache.ensure(key, build)
        apptainer.check(cache.files(key))
        return ApptainerRuntime(apptainer, cache.files(key), stack.pop_all(), gpus)
