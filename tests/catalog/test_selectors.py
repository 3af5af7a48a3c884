import pytest

from farm.catalog.index import Release, Upload
from farm.catalog.selectors import select, select_dates
from farm.model.errors import InputError

VERSIONS = "2.1.0 2.9.0 2.9.1 2.10.0rc1 2.10.0 2.10.1 2.11.0 2.11.0.post1 2.12.0 2.12.1 2.13.0rc0"


def release(version, *tags, time="2023-06-01", requires=None):
    uploads = [
        Upload(f"x-{version}-{tag}.whl", "", "", 0, time, requires, version == "2.12.1") for tag in tags
    ]
    return Release(version, tuple(uploads))


RELEASES = [release(version, "py3-none-any") for version in VERSIONS.split()]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("2.10.0", "2.10.0"),
        ("v2.10.0", "2.10.0"),
        ("2.10", "2.10.1"),
        ("2.1", "2.1.0"),
        ("2.12", "2.12.0"),
        ("2.12.1", "2.12.1"),
        ("2.10.0rc1", "2.10.0rc1"),
        ("latest", "2.12.0"),
        ("2.10, 2.9.0,2.10.1", "2.9.0 2.10.1"),
        ("2.9..2.10", "2.9.0 2.9.1 2.10.0 2.10.1"),
        ("2.9.1 .. 2.10.0", "2.9.1 2.10.0"),
        ("..2.9", "2.1.0 2.9.0 2.9.1"),
        ("2.11..", "2.11.0 2.11.0.post1 2.12.0"),
        ("2.12..2.13.0rc0", "2.12.0 2.13.0rc0"),
        (">=2.9.1, <2.10.1", "2.9.1 2.10.0"),
        ("2.1.0,>=2.12", "2.1.0 2.12.0"),
        ("2.9.*", "2.9.0 2.9.1"),
    ],
)
def test_selectors(selector, expected):
    assert select("x", [selector], RELEASES) == expected.split()


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("2.10.7", "did you mean 2.10.1"),
        ("2.99", "did you mean 2.12.0"),
        ("2.11..2.9", "reversed"),
        ("2.3..2.5", "no release"),
        ("newest", "not a version"),
        (",", "empty"),
    ],
)
def test_a_wrong_selector_is_explained(selector, words):
    with pytest.raises(InputError, match=words):
        select("x", [selector], RELEASES)


def test_dates():
    assert select_dates(["..2024-03-01"], "2024-02-28") == ["2024-02-28", "2024-02-29", "2024-03-01"]
    for wrong in ("01/02/2024", "2999-01-01", "2024-02-02..2024-02-01"):
        with pytest.raises(InputError):
            select_dates([wrong])


@pytest.mark.parametrize(
    ("minors", "own"),
    [
        ((6, 7), "3.7"),
        ((6, 7, 8), "3.8"),
        ((7, 8, 9, 10), "3.9"),
        ((9, 10, 11, 12), "3.11"),
        ((12, 13), "3.12"),
    ],
)
def test_python_changes_as_seldom_as_it_can(minors, own):
    tags = [f"cp3{minor}-cp3{minor}{'m' * (minor < 8)}-manylinux2010_x86_64" for minor in minors]
    assert release("1", *tags).pythons()[0] == own


def test_a_pure_release_gets_a_python_of_its_day():
    assert release("1", "py3-none-any", time="2020-01-01").pythons()[0] == "3.8"
    assert release("1", "py3-none-any", time="2026-01-01", requires=">=3.12").pythons()[0] == "3.12"
