"""The pages of --help: what a command does, its examples, and then its flags in groups."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup

WIDTH = 110
# A flag that is in none of these is one of the command's own.
_FLAGS = {
    "What to run": "--scenario --code --match --seed --data --env --allow-downloads --keep",
    "Which releases": "--package --tf --versions --python --cuda --cudnn --with --as-of --here",
    "A project's tests": "--project --test --command --extra --requirements --lift-pins",
    "Changed values": "--values --rtol --atol",
    "Speed and memory": "--baseline --metric --threshold --higher-is-better --budget",
    "The answer": "--json --markdown --check --check-new",
    "Limits of each run": "--memory --cpus --timeout --processes --scratch --output",
    "Where and how often it runs": "--runtime --gpus --gpu-type --repeat --jobs --rerun --fresh --cluster"
    " --bake --base --no-sandbox",
}
_GROUP_OF = {flag: group for group, flags in _FLAGS.items() for flag in flags.split()}
_OWN, _GENERAL = "Options", "Help"
_FEW_FLAGS = 9  # these need no groups


def _describe(command: Any, ctx: Any, formatter: Any) -> None:
    """A docstring has a summary, then perhaps more paragraphs, and last the examples."""
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\n")
    summary, _, more = text.partition("\n\n")
    formatter.write_text(summary)
    formatter.write(f"\n{examples}\n\n" if examples else "\n")
    command.format_usage(ctx, formatter)
    if more.strip():
        formatter.write_paragraph()
        formatter.write_text(more.strip())


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _describe(self, ctx, formatter)
        rows = {each: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        sections: dict[str, list[tuple[str, str]]] = {
            each: [] for each in ("Arguments", _OWN, *_FLAGS, _GENERAL)
        }
        for parameter, row in rows.items():
            flag = max(parameter.opts, key=len)
            group = _GENERAL if flag in ("--help", "--verbose") else _GROUP_OF.get(flag, _OWN)
            group = group if len(rows) > _FEW_FLAGS else _OWN
            sections[group if flag.startswith("-") else "Arguments"].append(row)
        _write(formatter, sections)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _describe(self, ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            title = getattr(command, "rich_help_panel", None)
            summary = inspect.cleandoc(command.help or "").partition("\n")[0]
            sections.setdefault(title if isinstance(title, str) else "Commands", []).append((name, summary))
        flags = (each.get_help_record(ctx) for each in self.get_params(ctx))
        _write(formatter, {**sections, _OWN: [row for row in flags if row]})
