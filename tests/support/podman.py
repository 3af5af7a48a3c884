"""Settings that keep the tests' Podman apart from the host's, wherever it is installed."""

import json
import os

# Debian's crun refuses a host that mixes both kinds of cgroups, and runc does not.
SETTINGS = """
[containers]
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
cdi_spec_dirs = ["{folder}/cdi"]
[network]
network_config_dir = "{folder}/networks"
"""
STORAGE = '[storage]\ndriver = "overlay"\ngraphroot = "{store}/images"\nrunroot = "{run}"\n'


def set_up_podman(farm, store):
    """`store` is a folder of the farm's user, which keeps the images between tests."""
    folder, uid = farm.folder / ".config/containers", farm.folder.stat().st_uid
    folder.mkdir(parents=True)
    (folder / "policy.json").write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    (folder / "containers.conf").write_text(SETTINGS.format(folder=folder))
    (folder / "storage.conf").write_text(STORAGE.format(store=store, run=store / "run/containers"))
    for path in (folder.parent, folder):
        os.chown(path, uid, uid)
    farm.env |= {"HOME": str(farm.folder), "CONTAINERS_CONF": str(folder / "containers.conf")}
    farm.env["CONTAINERS_STORAGE_CONF"] = str(folder / "storage.conf")
