"""Searches that take turns build each image once."""

from types import SimpleNamespace

import pytest

from farm.execution.turns import in_turns


def test_a_cache_for_one_image_builds_each_once():
    cached, builds = [None], []

    def job(keys):
        def work(wait_for):
            for key in keys:
                wait_for([SimpleNamespace(key=key)])
                builds.extend([key] if cached != [key] else [])
                cached[:] = [key]
            return keys

        return work

    paths = ["abc", "abd", "bc", "ad"]
    assert list(in_turns([job(each) for each in paths], lambda image: image.key in cached)) == paths
    assert sorted(builds) == list("abcd")


def test_an_error_reaches_the_caller_after_the_earlier_results():
    results = in_turns([lambda _: 1, lambda _: 1 / 0], lambda _: True)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)
