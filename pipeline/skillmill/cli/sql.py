"""`skillmill sql`: one query, a file of them, or a shell."""

import os
import re
import sys
from contextlib import suppress

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows, print_text
from skillmill.core.errors import SkillmillError
from skillmill.core.text import one_line, read_file, require_text
from skillmill.warehouse import trials
from skillmill.warehouse.database import Database, open_database, view_names
from skillmill.warehouse.releases import NoReleaseError, unreleased

# These answer with rows. Any other statement only reports that it was done.
_QUERIES = {"SELECT", "EXPLAIN", "CALL", "PRAGMA", "MULTI", "EXECUTE"}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_SHELL_HELP = """\
End a statement with ";". Ctrl-C abandons it, and Ctrl-D leaves.
  .tables          list the views
  .schema VIEW     list a view's columns
  .format FORMAT   print as table, csv or json
  .quit            leave"""


# A query may start with a comment, which looks like an option.
@click.command("sql", context_settings={"ignore_unknown_options": True})
@click.argument("query", metavar="[QUERY|FILE]", required=False)
@options.format_option
@options.warehouse_option
@options.release_option
def sql_command(query: str | None, output_format: str, warehouse: str, release: str | None) -> None:
    """Query a release, and the results of trials, with DuckDB.

    With neither a QUERY nor a FILE, this opens a shell, or reads standard input if that is not a
    terminal. `SHOW TABLES` lists the views. Of several statements, a table prints every result,
    and csv and json the last.

    \b
        skillmill sql "SELECT category, count(*) FROM skills GROUP BY ALL"
    """
    with _opened(warehouse, release) as database:
        if query is None and sys.stdin.isatty():
            _shell(database, output_format)
        else:
            _run(database, _script(query), output_format)


def _opened(warehouse: str, release: str | None) -> Database:
    try:
        return open_database(warehouse, release, trusting=True)
    except NoReleaseError as error:
        if release or not trials.files(error.layout):
            raise
        return Database(unreleased(error.layout))


def _script(query: str | None) -> str:
    if query is None or query == "-":
        return require_text(sys.stdin.buffer.read(), "the SQL")
    if os.path.isfile(query) or re.fullmatch(r"(?i)\S+\.sql", query):
        return read_file(query, "the SQL file")
    return query


def _run(database: Database, script: str, output_format: str) -> None:
    statements = database.statements(script)
    queries = [n for n, statement in enumerate(statements) if statement.type.name in _QUERIES]
    shown = queries if output_format == "table" else queries[-1:]
    for position, statement in enumerate(statements):
        columns, rows = database.stream(statement.query)
        if position not in shown:
            continue
        if position != shown[0]:
            print()
        if statement.type.name == "EXPLAIN" and output_format == "table":
            print_text("\n".join(row[-1] for row in rows))
        else:
            print_rows(columns, rows, output_format)
    if not shown and output_format == "json":
        print_rows([], [], output_format)


def _shell(database: Database, output_format: str) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives `input` line editing and history

    opened = f"Release {database.release.name}" if database.release.name else "Trials only"
    print(f"{one_line(opened)}. Type .help for help.", file=sys.stderr)
    while True:
        try:
            match (entry := _prompt()).rstrip("; \n").split():
                case []:
                    pass
                case [".quit" | ".exit" | "quit" | "exit"]:
                    return
                case [".tables"]:
                    print("\n".join(view_names()))
                case [".schema", view]:
                    described = f"SELECT column_name, column_type FROM (DESCRIBE {view})"
                    _run(database, described, output_format)
                case [".format", "table" | "csv" | "json" as chosen]:
                    output_format = chosen
                case [word, *_] if word.startswith("."):
                    print(_SHELL_HELP, file=sys.stderr)
                case _:
                    _run(database, entry, output_format)
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
        except SkillmillError as error:
            print(one_line(str(error)), file=sys.stderr)


def _prompt() -> str:
    """Read a dot command, or lines up to a semicolon that is not in a string or comment."""
    entry = input("skillmill> ")
    if entry.lstrip().startswith(".") or entry.strip() in ("", "quit", "exit"):
        return entry
    while not _is_complete(entry):
        entry += "\n" + input("      ...> ")
    return entry


def _is_complete(entry: str) -> bool:
    bare = _QUOTED.sub(lambda match: " " if match[0][0] in "-/" else "x", entry).rstrip()
    return bare.endswith(";") and not any(opening in bare for opening in ("'", '"', "/*"))
