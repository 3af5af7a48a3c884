"""farm import."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import Json
from farm.cli.output import print_json
from farm.render.text import one_line

if TYPE_CHECKING:
    from farm.importer import Imported

_GPU = {"no": "not needed", "prefer": "used if there is one", "require": "needed"}


def import_(
    report: Annotated[
        str, typer.Argument(metavar="REPORT", help="Markdown, text, a notebook, - or a GitHub issue's URL.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The scenario to write.")],
    force: Annotated[bool, typer.Option("--force", help="Overwrite FILE.")] = False,
    as_json: Json = False,
) -> None:
    """Turn a bug report into a scenario. Runs nothing.

    \b
    Examples:
      farm import report.md --out repro.py
      farm import https://github.com/tensorflow/tensorflow/issues/59927 --out repro.py
      xclip -o | farm import - --out repro.py
    """
    from farm.subjects import DEFAULT_SUBJECT
    from farm.workflows.importing import save_import

    done = save_import(report, out, force=force)
    if as_json:
        print_json({"schema": 1, "out": str(out), **done.to_json()})
        return
    typer.echo(f"Wrote {one_line(str(out))}\n{account_text(done.account)}")
    package = done.account.package
    if package != DEFAULT_SUBJECT.name:
        typer.echo(
            f"The script does not use {DEFAULT_SUBJECT.title}, so --package must name the package to search."
        )
    flag = "" if package == DEFAULT_SUBJECT.name else f"--package {package or 'NAME'} "
    typer.echo(f"Read it, then: farm bisect {flag}--scenario {one_line(shlex.quote(str(out)))}")


def account_text(account: "Imported") -> str:
    """What the importer took and what it guessed."""
    from farm.render.words import axis_name

    symptom, reported = account.symptom, account.versions.reported
    versions = [f"{axis_name(axis)} {version}" for axis, version in reported.items()]
    if account.package and account.package not in reported:
        versions.insert(0, f"no {axis_name(account.package)} version found")
    if symptom.rule.symptom:
        seen = f"{symptom.rule}, from {symptom.origin}"
    elif symptom.unseen:
        seen = f"none: the report is about {symptom.unseen}, which farm sees only if you add an assert"
    else:
        seen = "none found, so any failure will count"
    rows = [
        ("title", account.title),
        ("reproducer", account.origin),
        ("reported on", ", ".join(versions)),
        ("symptom", seen),
        ("", "an ordinary exception instead of it counts as the fix" if symptom.rule.accept else ""),
        ("GPU", ": ".join(filter(None, (_GPU[account.gpu], account.gpu_reason)))),
        ("dependencies", ", ".join(account.dependencies)),
        *(("guessed", guess) for guess in account.guesses),
        *(("check", doubt) for doubt in account.doubts),
    ]
    return "\n".join(f"  {label:<13} {one_line(text, 300)}" for label, text in rows if text)
