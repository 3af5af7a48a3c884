"""Makes the Python of a test's cache smaller, since every image of a toy links and checks all its files."""

import shutil

import msgspec

from farm.cache.entries import Entry, _seal

# Over half of its paths. No toy uses them, and the tests of real packages have a whole Python.
_UNUSED = (
    "share/terminfo",
    *("lib/tcl*", "lib/tk*", "lib/python3.*/idlelib", "lib/python3.*/lib2to3", "lib/python3.*/turtledemo"),
    *("include/openssl", "include/ncurses*"),
)


def make_python_smaller(cache):
    for layer in cache.glob("layers/python-*"):
        for pattern in _UNUSED:
            for path in list((layer / "files/prefix").glob(pattern)):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
        record = layer / "entry.json"
        entry = _seal(msgspec.json.decode(record.read_bytes(), type=Entry), layer / "files")
        record.write_bytes(msgspec.json.encode(entry))
