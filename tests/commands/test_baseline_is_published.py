"""What `matrix --baseline` found reaches the site, the summary and JUnit."""

from xml.etree import ElementTree

RATE = """
import tensorflow as tf
def track_rate():
    return {12: 0, 15: 10}.get(tf.V[1], 100)
"""


def published(farm):
    site = farm.results / "site"
    pages = [(site / name).read_text() for name in ("index.html", "case/index.html", "case/badge.svg")]
    summary = farm("export", "--format", "markdown").out
    return pages, summary, ElementTree.fromstring(farm("export", "--format", "junit").out)


def test_a_confirmed_slowdown_is_published_until_a_newer_release_is_fast_again(farm):
    script = farm.script(RATE, header='metric = "track_rate"\nhigher_is_better = true')
    matrix = ("matrix", script, "--repeat", 1, "--baseline", "2.14.0", "--tf")
    assert farm(*matrix, "2.15.0", "--check").code == 1
    (overview, page, badge), summary, junit = published(farm)
    assert 'data-state="slower"' in overview and 'data-state="passing"' not in overview
    assert "answer slower" in page and "slower on 2.15.0" in badge
    assert "| slower |" in summary and "than on 2.14.0" in summary
    (failed,) = junit.findall(".//failure/..")
    assert "track_rate" in failed.get("name") and "2.15.0" in failed.get("name")

    assert farm(*matrix, "2.16.1", "--check").code == 0
    assert "was slower on 2.15.0" in (farm.results / "site/case/badge.svg").read_text()


def test_an_inconclusive_comparison_is_not_passing(farm):
    script = farm.script(RATE, header='metric = "track_rate"')
    assert farm("matrix", script, "--repeat", 1, "--baseline", "2.12.0", "--tf", "2.14.0").code == 3
    (overview, _, badge), summary, junit = published(farm)
    assert 'data-state="unclear"' in overview and "inconclusive" in badge and "| unclear |" in summary
    assert "the baseline has no value" in junit.find(".//error").get("message")
