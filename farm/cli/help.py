"""The pages of --help: what a command does, its examples, and then its flags by topic."""

import inspect
from typing import Any

from typer.core import TyperGroup

from farm.config.option import Topic

WIDTH = 110
_FEW_FLAGS = 9  # these need no topics


def write_command_help(command: Any, ctx: Any, formatter: Any) -> None:
    rows = {each: row for each in command.get_params(ctx) if (row := each.get_help_record(ctx))}
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", *Topic)}
    for parameter, row in rows.items():
        if parameter.param_type_name == "argument":
            title = "Arguments"
        elif len(rows) <= _FEW_FLAGS:
            title = Topic.OWN
        elif parameter.name in ("verbose", "help"):
            title = Topic.HELP
        else:
            title = parameter.rich_help_panel or Topic.OWN
        sections[title].append(row)
    _write(command, ctx, formatter, sections)


class FarmGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            title = getattr(command, "rich_help_panel", None)
            summary = inspect.cleandoc(command.help or "").partition("\n")[0]
            sections.setdefault(title if isinstance(title, str) else "Commands", []).append((name, summary))
        sections[Topic.OWN] = [row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))]
        _write(self, ctx, formatter, sections)


def _write(command: Any, ctx: Any, formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    """A docstring has a summary, then perhaps more paragraphs, and last the examples."""
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\n")
    summary, _, more = text.partition("\n\n")
    formatter.write_text(summary)
    formatter.write(f"\n{examples}\n\n" if examples else "\n")
    command.format_usage(ctx, formatter)
    if more.strip():
        formatter.write_paragraph()
        formatter.write_text(more.strip())
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
