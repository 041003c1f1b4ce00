"""Reading the columns and rows of one file, a little at a time."""

import io
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.core.errors import UsageError
from skillmill.core.json_lines import read_object
from skillmill.sources import limits

Kinds = dict[str, set[str]]
"""What each column holds, such as `text`, leaving out nulls. A nested one is `outer.inner`."""

_BATCH_ROWS = 256
_SAMPLE_LINES = 1_000
_KINDS = {
    str: "text",
    bytes: "text",
    list: "a list",
    dict: "an object",
    bool: "true or false",
    int: "a number",
    float: "a number",
}
_TEXT_TYPES = (
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
)


class Unread(NamedTuple):
    """A line that is no row."""

    cause: str
    is_too_large: bool = False


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), type(value).__name__)


def is_parquet(file: str) -> bool:
    return file.lower().endswith(".parquet")


def read_kinds(file: str, shown: str) -> Kinds | None:
    """Read a Parquet file's footer, or the first lines of the other kind. None if it is blank."""
    with _explained(file, shown):
        if is_parquet(file):
            return dict(_declared(pq.read_schema(file)))
        kinds: Kinds = defaultdict(set)
        first = None
        for number, row in itertools.islice(_objects(file), _SAMPLE_LINES):
            if isinstance(row, Unread):
                first = first or f"{shown}, line {number}: {row.cause}"
                continue
            for column, value in row.items():
                kinds[column].update(() if value is None else [kind_of(value)])
    if first and not kinds:
        raise UsageError(first)
    return dict(kinds) or None


def read_rows(
    file: str, shown: str, columns: Collection[str]
) -> Iterator[tuple[str, dict[str, Any] | Unread]]:
    """Yield each row after its place. It has at least those of `columns` that the file has."""
    with _explained(file, shown):
        unit = "row" if is_parquet(file) else "line"
        for number, row in _records(file, columns) if is_parquet(file) else _objects(file):
            yield f"{shown}, {unit} {number}", row


@contextmanager
def _explained(file: str, shown: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, UnicodeError) as error:
        cause = "it is not Parquet, or is" if is_parquet(file) else "it is"
        cause += " damaged or cut short"
        if isinstance(error, PermissionError):
            cause = "permission denied"
        raise UsageError(f"cannot read {shown}: {cause}") from None


def _records(file: str, columns: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    # With a buffer, a row group is read by the page and never held whole.
    with pq.ParquetFile(
        file, buffer_size=limits.MIB, pre_buffer=False, page_checksum_verification=True
    ) as opened:
        batches = opened.iter_batches(_BATCH_ROWS, columns=list(columns), use_threads=False)
        rows = (row for batch in batches for row in _as_bytes(batch).to_pylist())
        yield from enumerate(map(_unnested, rows), 1)


def _declared(fields: Iterable[pa.Field]) -> Iterator[tuple[str, set[str]]]:
    for field in fields:
        yield field.name, _kinds_of_type(field.type)
        if pa.types.is_struct(field.type):
            yield from _declared(field.flatten())


def _as_bytes(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Text that is not UTF-8 is then the fault of its row alone."""
    texts = (
        field.with_type(pa.large_binary()) if _kinds_of_type(field.type) == {"text"} else field
        for field in batch.schema
    )
    return batch.cast(pa.schema(texts))


def _kinds_of_type(kind: pa.DataType) -> set[str]:
    if pa.types.is_dictionary(kind):
        return _kinds_of_type(kind.value_type)
    if pa.types.is_null(kind):
        return set()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return {"a list"}
    if pa.types.is_struct(kind):
        return {"an object"}
    if pa.types.is_integer(kind):
        return {"a number"}
    return {"text" if kind in _TEXT_TYPES else str(kind)}


def _objects(file: str) -> Iterator[tuple[int, dict[str, Any] | Unread]]:
    # Bytes that are not UTF-8 are passed on as they are, and meet the parser as a file's would.
    with io.TextIOWrapper(pa.input_stream(file), "utf-8", "surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(limits.LINE_CHARS), ""), 1):
            if len(line) == limits.LINE_CHARS and line[-1] != "\n":
                while (rest := text.readline(limits.LINE_CHARS)) and rest[-1] != "\n":
                    pass
                yield number, Unread(f"it is over {limits.LINE_CHARS:,} characters long", True)
            elif "\0" in line:
                yield number, Unread("it holds a NUL byte; save the file as UTF-8")
            elif line := line.lstrip("\ufeff").strip():
                try:
                    yield number, _unnested(read_object(line))
                except UsageError as error:
                    yield number, Unread(str(error))


def _unnested(row: dict[str, Any]) -> dict[str, Any]:
    pending = list(row.items())
    for column, value in pending:
        if isinstance(value, dict) and column.count(".") < limits.COLUMN_DEPTH:
            pending += ((f"{column}.{key}", inner) for key, inner in value.items())
    return dict(pending)
