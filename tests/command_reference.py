"""The two pages that are written from `--help`: the commands at a glance, and every option."""

from collections import Counter

import click

from skillmill.cli import group
from skillmill.core import config

COMMANDS_INTRODUCTION = """# Commands

Results go to standard output and progress to standard error. A mistake gets one line and exit
status 2, and a failed run status 1. Dropped skills and dead sources are data, not failures.

Each command links to its `--help`. The table leaves out these options, which many share:

- `--warehouse` and `--release` say what to read: by default, the latest release in
  `./skillmill-warehouse`.
- `--format` prints rows as a `table`, as `csv`, or as one `json` array of objects.
- `--llm-url` and the other `--llm-` options name [an LLM](llm.md).

| Command | Does | Options |
|---|---|---|
"""
OPTIONS_INTRODUCTION = """# Options

The `--help` of each [command](cli.md), for look-up. Both pages are written by
`UPDATE_DOCS=1 pytest tests/test_docs.py`.

## Shared options
"""
IN_THE_INTRODUCTION = ("--warehouse", "--release", "--format", "--llm-")
SHARED_BY = 4
"""An option of this many commands is described once."""


def contexts(command=group, parent=None):
    """One for each command that runs something."""
    settings = {"terminal_width": 96, **command.context_settings}
    context = click.Context(command, parent, command.name, **settings)
    if not isinstance(command, click.Group):
        yield context
        return
    for name in command.list_commands(context):
        yield from contexts(command.get_command(context, name), context)


def records(context):
    """The flags and the help of each option that is not hidden."""
    options = (one for one in context.command.params if isinstance(one, click.Option))
    return [one.get_help_record(context) for one in options if not one.hidden]


def shared():
    counts = Counter(record for context in contexts() for record in records(context))
    return [record for record, count in counts.items() if count >= SHARED_BY]


def flag(record):
    words = record[0].replace(",", " ").split()
    return next((word for word in words if word.startswith("--")), words[0])


def title(context):
    return context.command_path.removeprefix("skillmill ")


def commands_page():
    return COMMANDS_INTRODUCTION + "".join(map(_row, contexts()))


def _row(context):
    command, name = context.command, title(context)
    arguments = command.collect_usage_pieces(context)[1:]
    usage = " ".join([name, *arguments]).replace("|", r"\|")
    flags = map(flag, records(context))
    named = [f"`{one}`" for one in flags if not one.startswith(IN_THE_INTRODUCTION)]
    if name in ("build", "estimate"):
        settings = {f"`{option.flag}`" for option in config.OPTIONS.values()}
        named = [*(one for one in named if one not in settings), "and every [setting](settings.md)"]
    link = f"[`{usage}`](options.md#{name.replace(' ', '-')})"
    return f"| {link} | {command.get_short_help_str(200)} | {' '.join(named)} |\n"


def options_page():
    common, formatter = shared(), click.HelpFormatter(width=96)
    formatter.write_dl(common)
    sections = (_section(context, common) for context in contexts())
    return f"{OPTIONS_INTRODUCTION}\n```text\n{formatter.getvalue()}```\n{''.join(sections)}"


def _section(context, common):
    formatter = context.make_formatter()
    context.command.format_usage(context, formatter)
    context.command.format_help_text(context, formatter)
    if own := [record for record in records(context) if record not in common]:
        with formatter.section("Options"):
            formatter.write_dl(own)
    others = " ".join(f"`{flag(record)}`" for record in records(context) if record in common)
    also = f"\n[Shared](#shared-options): {others}\n" if others else ""
    return f"\n## {title(context)}\n\n```text\n{formatter.getvalue()}```\n{also}"
