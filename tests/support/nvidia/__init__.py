"""Stand-ins for NVIDIA's driver and Container Toolkit. A GPU is found, but it computes nothing."""

import json
import shlex
import subprocess
from pathlib import Path

DRIVER = "libcuda.so.570.124.06"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# As the toolkit's hook, it mounts the driver under its full version, and lets ldconfig make the links.
# It also notes which devices the engine asked for.
HOOK = """#!/bin/sh -e
PATH=/usr/sbin:/usr/bin:/sbin:/bin
state=$(cat)
bundle=$(echo "$state" | sed 's/.*"bundle":"\\([^"]*\\)".*/\\1/')
pid=$(echo "$state" | sed 's/.*"pid":\\([0-9]*\\).*/\\1/')
root=$(sed 's/.*"root":{{"path":"\\([^"]*\\)".*/\\1/' "$bundle/config.json")
grep -o 'NVIDIA_[A-Z_]*=[^"]*' "$bundle/config.json" >> {log}
inside() {{ nsenter --target "$pid" --mount "$@"; }}
inside touch "$root{target}"
inside mount --bind -o ro {driver} "$root{target}"
# The older hooks that farm's base must suit do nothing in an image that has no such file.
if inside test -e "$root/etc/ld.so.cache"; then inside ldconfig -r "$root"; fi
"""


def compile_library(path, source="int nothing;", soname=None):
    flags = [f"-Wl,-soname,{soname}"] if soname else []
    subprocess.run(
        ["gcc", "-shared", "-fPIC", *flags, "-xc", "-", "-o", path], input=source.encode(), check=True
    )
    path.chmod(0o755)
    return path.read_bytes()


def build_nvml(folder):
    """A program finds it with `folder` on LD_LIBRARY_PATH."""
    compile_library(folder / "libnvidia-ml.so.1", Path(__file__).with_name("nvml.c").read_text())


def build_driver(folder, unsupported=()):
    """`unsupported` names more functions, which only return CUDA_ERROR_NOT_SUPPORTED."""
    source = Path(__file__).with_name("driver.c").read_text()
    source += "".join(
        f"int {name}() {{ return 801; }}\n" for name in unsupported if f" {name}(" not in source
    )
    compile_library(folder / DRIVER, source, soname="libcuda.so.1")
    return folder / DRIVER


def docker_hook(driver, log):
    return HOOK.format(driver=driver, target=f"{LIBRARIES}/{DRIVER}", log=log)


def as_if_installed(driver):
    """A command that starts another with the driver in the loader's cache. The host does not change."""
    folder = "/usr/local/src"  # below /usr, as a real driver is
    steps = f"""
mount -t tmpfs -o mode=755 none {folder}
cp {shlex.quote(str(driver))} {folder}
/sbin/ldconfig -n {folder}
/sbin/ldconfig -i -X -C {folder}/cache {folder}
mount --bind {folder}/cache /etc/ld.so.cache
exec "$@"
"""
    return ["unshare", "--mount", "sh", "-ec", steps, "sh"]


def write_cdi_spec(folder, driver, uuid):
    """As `nvidia-ctk cdi generate` does."""
    mount = {"hostPath": str(driver), "containerPath": f"{LIBRARIES}/libcuda.so.1"}
    device = {"name": uuid, "containerEdits": {"mounts": [mount | {"options": ["ro", "bind"]}]}}
    folder.mkdir()
    spec = {"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": [device]}
    (folder / "nvidia.json").write_text(json.dumps(spec))
