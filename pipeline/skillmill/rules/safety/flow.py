"""Chooses how to follow data through each region of a file."""

from collections.abc import Iterator

from skillmill.rules.safety import python_flow
from skillmill.rules.safety.document import Document, Region
from skillmill.rules.safety.rulebook import (
    CONFIDENTIAL,
    Hit,
    Label,
    Labels,
    flow_rule,
    labeller,
    term,
)
from skillmill.rules.safety.statement_flow import WITH_SHELL_BACKTICKS, Tracer

_PYTHON = ("py", "pyw", "python", "python3")
_WORTH_FOLLOWING = CONFIDENTIAL | {Label.TOKEN, Label.SECRET, Label.DECODED}


def flow_hits(document: Document) -> Iterator[Hit]:
    """Yield each sink that data of a forbidden kind reaches."""
    # A file that one block downloads may be run by the next.
    files: dict[bytes, Labels] = {}
    for region in document.regions:
        code = document.text[region.start : region.end]
        if region.place == "prose" and b"`" not in code.strip(b"`\n") and b"\n    " not in code:
            continue
        parsed = None
        if region.language in _PYTHON:
            parsed = _python_hits(document, region) if term("python_sink").occurs(code) else []
            yield from parsed or ()
        if term("transfer").occurs(code) or (parsed is None and _has_sink(code, region, files)):
            yield from Tracer(document, region, files, calls=parsed is None).hits()


def _has_sink(code: bytes, region: Region, files: dict[bytes, Labels]) -> bool:
    """Most code has no sink, or only one that needs a source which is not there."""
    sinks = labeller("sinks")(code)
    if region.language not in WITH_SHELL_BACKTICKS:
        sinks -= {"shell_backtick"}
    if not sinks or files or region.place in ("prose", "automatic"):
        return bool(sinks or files or region.place == "automatic")
    if any(sink.startswith(("shell", "eval")) for sink in sinks):
        return True
    return not labeller("sources")(code).isdisjoint(_WORTH_FOLLOWING)


def _python_hits(document: Document, region: Region) -> list[Hit] | None:
    first, last = document.line_number(region.start + 1), document.line_number(region.end - 1)
    arrivals = python_flow.arrivals("\n".join(document.source_lines[first - 1 : last]))
    if arrivals is None:
        return None
    hits = []
    for line, sink, labels in arrivals:
        if rule := flow_rule(sink, labels, region.place):
            start = document.line_start(first + line - 1)
            hits.append(Hit(rule, start, start + 1))
    return hits
