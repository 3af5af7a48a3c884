"""The releases and the clone that the recorded commands work on."""

import tomllib
from pathlib import Path

import pytest

from tests.support.clones import Repository
from tests.support.toy_index import add_history

CUDA_TABLE = Path(__file__).parents[2] / "images/cuda.toml"
CUDNN_RELEASES = ("9.3.0.75", "9.19.0.56", "9.20.0.48", "9.21.0.82")
LIBRARY = """
def check(items):
    return {checked}

def total(items):
    return sum(check(items)){more}
"""
OLD_LIBRARY = LIBRARY.format(checked="list(items)", more="")
TIDIED_LIBRARY = LIBRARY.format(checked="[*items]", more="")
NEW_LIBRARY = LIBRARY.format(checked="[*items]", more=" + 1")


def add_releases(index):
    """The usual toy history, with nightlies of 2.18, CUDA wheels, and `lib`, whose 2.0 adds wrongly."""
    add_history(index)
    for day in range(1, 6):
        commit = {"tensorflow/python/_pywrap_tf_session.so": f"\0v1.12.1-77-g{str(day) * 7}\0"}
        version = f"2.18.0.dev2023080{day}"
        index.add("tf-nightly", version, f"2023-08-0{day}", requires=["dep>=1"], files=commit)
    stacks = tomllib.loads(CUDA_TABLE.read_text())["stacks"]
    for name, version in sorted({*stacks["12.5"]["wheels"].items(), *stacks["12.6"]["wheels"].items()}):
        index.add(name, version, "2023-07-01")
    for version in CUDNN_RELEASES:
        index.add("nvidia-cudnn-cu12", version, "2023-07-01")
    index.add("lib", "1.0", "2023-01-01", code=OLD_LIBRARY)
    index.add("lib", "2.0", "2023-06-01", code=NEW_LIBRARY)


def make_clone(folder):
    """The commits from `lib` 1.0 to 2.0. Their dates are fixed, so their hashes are too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_AUTHOR_DATE", "2023-03-01T12:00:00Z")
        patch.setenv("GIT_COMMITTER_DATE", "2023-03-01T12:00:00Z")
        clone = Repository(folder)
        clone.commit("Start", "v1.0", __init__=OLD_LIBRARY)
        clone.commit("Tidy", __init__=TIDIED_LIBRARY)
        clone.commit("Count from one", __init__=NEW_LIBRARY)
        clone.commit("Add a module", "v2.0", other="")
