"""The cache may be in a folder that the user works in. Nothing of the user's is deleted or changed."""

import json
import os
import shutil

import pytest

from farm.cache.entries import Cache
from farm.commands.images import prune
from farm.config.settings import Settings
from farm.model.errors import HostError
from farm.system import folders
from farm.system.control import Control
from tests.cache.test_entries import keys, put

USER_FILES = (
    "work/thesis/chapter.tex",
    "work/notes2",
    "work/0123456789ab-0/entry/files/data",
    "work/run-99999999999999/log",
    "layers/conv.py",
    "layers/attention/files/model.py",
    "layers/dep-1.0-0123456789abcdef/files/site/dep.py",
    "layers/image-0123456789abcdef01234567/entry.json",
    "locks/door.txt",
    "catalog/spring.json",
    "uv/CACHEDIR.TAG",
    "uv/archive-v0/mine/data",
    "uv/0123456789ab-farm/data",
    "conda/envs/mine/python",
)
TEXT = json.dumps({"label": "mine"})


def write(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(TEXT)


def intact(root, names):
    return [name for name in names if (root / name).is_file() and (root / name).read_text() == TEXT]


def prune_all(root):
    prune(Settings(cache=root), Control(), keep=0, baked=False)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache", None, Control())


@pytest.mark.parametrize("farm_first", [True, False])
def test_folders_with_farms_names_survive(tmp_path, farm_first):
    if farm_first:
        put(Cache(tmp_path, None, Control()), "a")
    write(tmp_path, USER_FILES)
    cache = Cache(tmp_path, None, Control())
    for key in "ab":
        put(cache, key)
    assert keys(cache) == ["a", "b"]
    tool = folders.find_or_make(tmp_path / "uv")
    prune_all(tmp_path)
    assert intact(tmp_path, USER_FILES) == list(USER_FILES)
    assert not (cache.has("a") or cache.has("b") or tool.exists())


def test_links_and_copies_survive(cache, tmp_path):
    put(cache, "a")
    layers = cache.root / "layers"
    shutil.copytree(layers / "a", layers / "backup")
    shutil.move(layers / "a", tmp_path / "a")
    (layers / "a").symlink_to(tmp_path / "a")
    write(tmp_path, ["outside/data"])
    links = [cache.root / name for name in ("work/0123456789ab-0", "layers/b", "uv")]
    for link in links:
        link.symlink_to(tmp_path / "outside")
    prune_all(cache.root)
    assert all(link.is_symlink() for link in links) and intact(tmp_path, ["outside/data"])
    assert cache.sound("a") and (layers / "backup/files/data").exists()


@pytest.mark.parametrize("rebuild", [True, False])
def test_files_added_to_an_entry_survive(cache, rebuild):
    put(cache, "a")
    place = cache.root / "layers/a"
    write(place, ["notes.txt", "files/patch.py"])
    put(cache, "a") if rebuild else prune_all(cache.root)
    assert bool(cache.sound("a")) == rebuild and intact(place, ["notes.txt"])
    assert [path.name for path in place.glob("kept-*/*")] == ["patch.py"]


def test_a_folder_in_the_place_of_an_entry_is_refused(cache):
    write(cache.root, ["layers/a/files/data"])
    with pytest.raises(HostError, match="move that away"):
        put(cache, "a")
    assert intact(cache.root, ["layers/a/files/data"])


def test_an_entry_with_a_damaged_record_is_still_pruned(cache):
    put(cache, "a")
    (cache.root / "layers/a/entry.json").write_text("")
    prune_all(cache.root)
    assert os.listdir(cache.root / "layers") == []
