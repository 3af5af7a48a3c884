"""A wheel that is inflated while it downloads gives the same files as one that is saved first."""

import hashlib
import io
import random
import zipfile

import pytest

from farm.cache.large_members import LARGE, save_wheel
from farm.cache.web import Web
from farm.cache.wheels import unpack_wheel
from farm.model.cell import File
from farm.model.errors import HostError, Untestable
from farm.system.control import Control

NOISE = random.Random(0).randbytes(2 * LARGE)
MEMBERS = {
    "pkg/a.py": b"a = 1",
    "pkg/big.so": NOISE + bytes(9 * LARGE),
    "pkg/b.py": b"",
    "pkg/other.so": NOISE[1:],
}


class Pipe(io.BytesIO):
    """zipfile then writes each member's sizes after its content."""

    def seek(self, *_):
        raise OSError


def wheel(stream=io.BytesIO, method=zipfile.ZIP_DEFLATED, *, zip64=False):
    with zipfile.ZipFile(buffer := stream(), "w") as archive:
        for name, content in MEMBERS.items():
            member = zipfile.ZipInfo(name)
            member.compress_type, member.external_attr = method, (0o755 if "big" in name else 0o644) << 16
            with archive.open(member, "w", force_zip64=zip64) as file:
                file.write(content)
    return buffer.getvalue()


def unpacked(path):
    unpack_wheel(path, site := path.parent / "layer", lambda _: True, Control())
    return {f"pkg/{each.name}": each.read_bytes() for each in site.glob("site/pkg/*")}


@pytest.mark.parametrize(
    "form", [{}, {"stream": Pipe}, {"zip64": True}, {"method": zipfile.ZIP_STORED}], ids=str
)
def test_every_form_of_wheel_gives_its_files(tmp_path, form):
    save_wheel(source := io.BytesIO(wheel(**form)), tmp_path / "pkg.whl")
    assert not source.read() and unpacked(tmp_path / "pkg.whl") == MEMBERS
    modes = {each.name: each.stat().st_mode & 0o100 for each in tmp_path.glob("layer/site/pkg/*.so")}
    assert modes == {"big.so": 0o100, "other.so": 0}


def test_the_packed_bytes_are_not_written(tmp_path):
    save_wheel(io.BytesIO(wheel()), tmp_path / "pkg.whl")
    saved = (tmp_path / "pkg.whl").read_bytes()
    assert len(saved) == len(wheel()) and len(saved.replace(b"\0", b"")) < 1000


def damaged():
    content = bytearray(wheel())
    content[content.index(b"pkg/big.so") + len("pkg/big.so")] = 0b111  # a kind of block that does not exist
    return bytes(content)


def download(index, folder, listed, answers):
    def next_answer(_):
        index.files["pkg.whl"] = answers.pop(0) if answers[1:] else answers[0]

    index.fault, control = next_answer, Control()
    control.sleep = lambda _: None
    url, sha256 = index.url.replace("/simple", "/files/pkg.whl"), hashlib.sha256(listed).hexdigest()
    file = File("pkg", "1", "dependency", "wheel", sha256, len(listed), url, "pkg.whl")
    return Web(control, "", "").download(file, folder, save_wheel)


def test_nothing_of_a_bad_download_is_used(own_index, tmp_path):
    changed = wheel().replace(NOISE[1000:1010], bytes(10))
    answers = [damaged(), wheel()[:LARGE], changed, wheel()]
    assert unpacked(download(own_index, tmp_path, wheel(), answers)) == MEMBERS


def test_only_the_hash_says_whose_fault_the_damage_is(own_index, tmp_path):
    with pytest.raises(HostError, match="wrong hash"):
        download(own_index, tmp_path, wheel(), [damaged()])
    with pytest.raises(Untestable, match=r"big\.so is damaged"):
        unpacked(download(own_index, tmp_path, damaged(), [damaged()]))
