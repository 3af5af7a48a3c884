"""Publishing replaces only what farm itself committed."""

import pytest

from farm.model.errors import InputError
from farm.report.site.publish import publish
from tests.report.site.test_publish import commit_file, files, git, repository, site

__all__ = ["repository", "site"]  # fixtures


def test_a_page_that_the_user_rewrote_is_not_replaced(repository, site):
    publish(site(), repository)
    commit_file(repository, "gh-pages", "index.html")
    git(repository, "switch", "work")
    with pytest.raises(InputError, match=r"index\.html was changed"):
        publish(site(), repository)
    assert git(repository, "show", "gh-pages:index.html") == "mine"


def test_a_folder_with_the_name_of_a_page_is_not_replaced(repository, site):
    (repository / "index.html").mkdir()
    (repository / "index.html/draft").touch()
    commit_file(repository, "gh-pages", "index.html/draft")
    git(repository, "switch", "work")
    with pytest.raises(InputError, match=r"its own index\.html"):
        publish(site(), repository)


def test_a_commit_that_the_user_amended_is_not_dropped(repository, site):
    publish(site(), repository, push=True)
    git(repository, "switch", "gh-pages")
    (repository / "CNAME").write_text("example.org")
    git(repository, "add", "CNAME")
    git(repository, "commit", "--amend", "--no-edit")
    git(repository, "switch", "work")
    with pytest.raises(InputError, match="diverged"):
        publish(site(), repository, push=True)
    assert "CNAME" in files(repository)


def test_a_page_that_the_user_amended_into_farms_commit_is_not_replaced(repository, site):
    publish(site(), repository)
    git(repository, "switch", "gh-pages")
    (repository / "index.html").write_text("mine")
    git(repository, "commit", "--all", "--amend", "--no-edit")
    git(repository, "switch", "work")
    with pytest.raises(InputError, match=r"index\.html was changed"):
        publish(site(), repository)
