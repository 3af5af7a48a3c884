"""Turns a report into scenarios: one for its reproducer, and one for each of its other scripts."""

import re
from contextlib import suppress

from farm.model.errors import InputError
from farm.triage.reading.account import Imported, Words, account_of
from farm.triage.reading.package import subject_names
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import find_other_script, find_reproducer
from farm.triage.reading.snippets import read_post
from farm.triage.reading.symptom import FROM_LOG, symptom_of
from farm.triage.reading.whole_report import with_the_rest

_LINK = re.compile(
    r"https?://(?:colab\.[\w.]+|gist\.github\.com|(?:www\.)?kaggle\.com|drive\.google\.com"
    r"|github\.com/[\w./%-]{1,200}\.(?:ipynb|py|zip))[\w./%#?=&-]{0,200}"
)


class NoReproducer(InputError):
    """The report was read, and holds no code to run."""


def convert(report: Report, name: str, package: str | None = None) -> Imported:
    """Runs no code and uses no network. `name` is for messages, and `package` is the user's --package."""
    posts = [read_post(text) for text in report.posts]
    subject = subject_names(report, package)
    reproducer = find_reproducer(posts, subject, report)
    if reproducer is None and (link := _LINK.search("\n".join(report.posts))):
        raise NoReproducer(
            f"no reproducer in {name}, only a link ({link[0].rstrip('.')}), which farm does not follow",
            "download the notebook or script, and import that",
        )
    reproducer = reproducer or find_other_script(posts[0])
    if reproducer is None:
        raise NoReproducer(
            f"no reproducer in {name}, which has no Python script",
            "ask for a script, or paste one in",
        )
    if any(snippet.cut for snippet in reproducer.snippets):
        raise InputError(f"the reproducer in {name} is too long to import", "save it as a script, and run it")

    own, opening = posts[reproducer.post], posts[0]
    prose = "\n".join([report.title, *opening.prose, *(own.prose if reproducer.post else ())])[:30_000]
    output = [*opening.output, f"Title: {report.title}"]
    if own is not opening and symptom_of(own.output, prose, reproducer.body).origin == FROM_LOG:
        has_a_log = symptom_of(output, prose, reproducer.body).origin == FROM_LOG
        if not (has_a_log and report.is_by_a_stranger(reproducer.post)):
            output = own.output  # the comment with the reproducer has a log of its own
    main = account_of(report, reproducer, own.setup, Words(output, prose, own.pasted), package)
    with suppress(RecursionError):  # an expression may be too deep to follow
        main = with_the_rest(main, report, posts, reproducer, subject | set(main.reader.modules))
    return main
