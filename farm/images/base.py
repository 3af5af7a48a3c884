"""The base image: the configured one, else Debian slim, else one assembled from a few Debian packages."""

import io
import re
import shutil
import tarfile
import tomllib
from pathlib import Path
from typing import Any

from farm.cache.entries import Cache
from farm.config.settings import data_folder
from farm.model.digest import digest
from farm.model.errors import HostError
from farm.sandbox.engine import Engine, engine_errors
from farm.sandbox.interface import NOBODY, PREFIX, TRACE
from farm.system.control import Control

_UNUSED = re.compile(r"usr/share/(doc|man|info|locale|lintian)")
_FILES = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n",
    "etc/group": f"root:x:0:\nnogroup:x:{NOBODY}:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_IN_USR = ("bin", "sbin", "lib", "lib64")  # newer packages expect these to be links into /usr
_NO_BASE = "load any image with glibc 2.31 or later and pass --base, or use --runtime local"


def recipe() -> dict[str, Any]:
    return tomllib.loads((data_folder("images") / "base.toml").read_text())


def base_image(engine: Engine, wanted: str | None, cache: Cache, control: Control) -> dict[str, Any]:
    """Make sure that the engine has the base image, and return the engine's description of it."""
    if wanted:
        if image := engine.inspect(wanted) or _pull(engine, wanted, control):
            return image
        raise HostError(f"the engine has no image {wanted} and cannot pull it", "check or drop --base")
    public, packages = recipe()["image"], recipe()["packages"]
    own = f"farm/base:{digest(packages, _FILES)[:12]}"
    if image := engine.inspect(own) or engine.inspect(public):
        return image
    with cache.lock("base"):
        if image := engine.inspect(own) or _pull(engine, public, control):
            return image
        control.progress.say(
            "No registry answers, so farm makes the base image from Debian packages (13 MiB)."
        )
        with control.progress.doing("building the base image"), cache.workspace() as folder:
            archive = _archive(_unpack(packages, folder, control))
        with engine_errors():
            repository, tag = own.split(":")
            engine.api.import_image_from_data(archive, repository, tag, changes=['CMD ["/bin/sh"]'])
    if image := engine.inspect(own):
        return image
    raise HostError("the engine did not accept the base image", "check the free space on its disk")


def _pull(engine: Engine, name: str, control: Control) -> dict[str, Any] | None:
    try:
        with control.progress.doing(f"pulling {name}"), engine_errors():
            engine.api.pull(name)
    except HostError:
        return None
    return engine.inspect(name)


def _unpack(packages: list[str], folder: Path, control: Control) -> Path:
    if not shutil.which("apt-get"):
        raise HostError("no registry has a base image, and there is no apt to make one with", _NO_BASE)
    # First with the host's package lists, then with fresh ones of farm's own, which needs no root.
    (folder / "lists" / "partial").mkdir(parents=True)
    private = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
    names = [name for choice in packages for name in choice.split("|")]
    for options in ([], private):
        if options:
            control.command(["apt-get", *options, "update"])
        listing = control.command(["apt-cache", *options, "show", "--no-all-versions", *names]).stdout
        known = set(re.findall(r"^Package: (.+)", listing, re.MULTILINE))
        chosen = [next((name for name in choice.split("|") if name in known), choice) for choice in packages]
        done = control.command(["apt-get", *options, "download", *chosen], cwd=folder)
        if not done.returncode:
            break
    else:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise HostError(f"apt cannot download the base image's packages ({cause})", _NO_BASE)
    root = folder / "root"
    for name in _IN_USR:
        (root / "usr" / name).mkdir(parents=True)
    for package in sorted(folder.glob("*.deb")):
        if (done := control.command(["dpkg-deb", "-x", package, root])).returncode:
            raise HostError(f"cannot unpack {package.name} ({done.stderr.strip()})", "check the cache's disk")
    for name in _IN_USR:
        if (root / name).is_dir() and not (root / name).is_symlink():
            shutil.copytree(root / name, root / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(root / name)
        if not (root / name).is_symlink():
            (root / name).symlink_to(f"usr/{name}")
    for name in ("tmp", "etc", "root", PREFIX[1:], TRACE[1:]):
        (root / name).mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (root / name).write_text(text)
    return root


def _archive(root: Path) -> bytes:
    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        # The tmpfs on /tmp takes its mode from the image, whatever its own options say.
        mode = 0o1777 if member.name in ("tmp", TRACE[1:]) else 0o755 if member.mode & 0o100 else 0o644
        member.mode, member.mtime, member.uid, member.gid, member.uname, member.gname = mode, 0, 0, 0, "", ""
        return None if _UNUSED.match(member.name) else member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for top in sorted(root.iterdir()):
            archive.add(top, top.name, filter=plain)
    return buffer.getvalue()
