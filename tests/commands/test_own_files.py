"""farm overwrites or removes only what it made, and only while that is unchanged."""

import pytest

from tests.report.site.test_publish import files, repository

__all__ = ["repository"]  # a fixture


def run(farm, name, version="2.14.0", **env):
    assert farm("run", "--scenario", farm.script("pass", name), "--tf", version, **env).code == 0


@pytest.mark.parametrize("name", ["runs.csv", "runs.md"])
def test_an_export_is_replaced_until_the_user_edits_it(farm, name):
    out = farm.folder / name
    for version in ("2.14.0", "2.15.0"):
        run(farm, "one", version)
        assert farm("export", "--out", out).code == 0 and version in out.read_text()
    out.write_text(out.read_text() + "my notes\n")
    out.chmod(0o600)
    assert farm("export", "--out", out).refused(2, name, "--force") and "my notes" in out.read_text()
    assert farm("export", "--out", out, "--force").code == 0 and "my notes" not in out.read_text()
    assert out.stat().st_mode & 0o777 == 0o600


def test_publishing_keeps_what_another_results_folder_published(farm, repository):
    publish, second = ["publish", "--repo", repository], {"FARM_RESULTS": "second"}
    run(farm, "one")
    assert farm(*publish).code == 0
    before = files(repository)
    run(farm, "two", **second)
    assert farm(*publish, **second).refused(2, "one", "--dir")
    run(farm, "one", **second)  # the same name, with other runs
    assert farm(*publish, "--scenario", "one", **second).refused(2, "one", "--dir")
    assert files(repository) == before
    assert farm(*publish, "--dir", "more", **second).code == 0
    assert files(repository) > before | {"more/two/index.html"}
    assert farm(*publish, "--replace", **second).code == 0 and "two/index.html" in files(repository)
