"""The limit on processes depends on the kernel's version, which distributions write in many ways."""

import pytest

from farm.model.run import Limits
from farm.sandbox.process import most_processes


@pytest.mark.parametrize(
    ("name", "has_a_limit"),
    [("6.12-amd64", True), ("5.14.0-427.el9.x86_64", True), ("6.1+", True), ("5.4-rc1", False)],
)
def test_a_user_gets_the_limit_from_linux_5_14(monkeypatch, name, has_a_limit):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("platform.release", lambda: name)
    assert bool(most_processes(Limits())) == has_a_limit
