"""Dataclasses as Parquet, a column for each field. Unlike a pickle, such a file runs no code.

A field may be a plain value, a dataclass or a tuple, and any of them may be optional.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import pyarrow as pa

from skillmill.warehouse import parquet, storage

T = TypeVar("T")

_BATCH = 1_000
# A path or a server's JSON may hold half a surrogate pair, which is not text to Arrow.
_LOSSLESS = ("utf-8", "surrogatepass")


def write(location: str, kind: type[T], records: Sequence[T]) -> None:
    table = pa.Table.from_struct_array(_column(kind, records))
    storage.write(location, parquet.encode(table))


def read(location: str, kind: Callable[..., T]) -> Iterator[T]:
    for batch in parquet.read(location).to_batches(_BATCH):
        yield from map(_reader(kind), batch.to_pylist())


def _column(hint: Any, values: Sequence[Any]) -> pa.Array:
    kind = _required(hint)
    if not dataclasses.is_dataclass(kind) and get_origin(kind) is not tuple:
        return _plain(values)
    # Thousands of records may share one part, which is taken apart only once.
    distinct = list({id(value): value for value in values if value is not None}.values())
    if fields := _fields(kind):
        rows = distinct if get_origin(kind) else [vars(value) for value in distinct]
        columns = [_column(field, [row[key] for row in rows]) for key, field in fields.items()]
        column = pa.StructArray.from_arrays(columns, list(map(str, fields)))
    else:
        ends = pa.array([0, *accumulate(map(len, distinct))], pa.int32())
        column = pa.ListArray.from_arrays(ends, _column(get_args(kind)[0], [*chain(*distinct)]))
    places = {id(value): place for place, value in enumerate(distinct)}
    return column.take(pa.array([places.get(id(value)) for value in values], pa.int32()))


def _plain(values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except UnicodeEncodeError:
        return pa.array([text and text.encode(*_LOSSLESS) for text in values], pa.binary())


@functools.cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    kind = _required(hint)
    fields = {str(key): _reader(field) for key, field in _fields(kind).items()}
    is_tuple = get_origin(kind) is tuple

    def build(value: Any) -> Any:
        if isinstance(value, dict):
            parts = {key: reader(value[key]) for key, reader in fields.items()}
            return tuple(parts.values()) if is_tuple else kind(**parts)
        if isinstance(value, list):
            return tuple(map(_reader(get_args(kind)[0]), value))
        return value.decode(*_LOSSLESS) if isinstance(value, bytes) else value

    return build


def _fields(kind: Any) -> dict[Any, Any]:
    """The types within a dataclass, by name, or within a tuple of fixed length, by place."""
    if dataclasses.is_dataclass(kind):
        return get_type_hints(kind)
    is_fixed = get_origin(kind) is tuple and ... not in get_args(kind)
    return dict(enumerate(get_args(kind))) if is_fixed else {}


def _required(hint: Any) -> Any:
    return get_args(hint)[0] if NoneType in get_args(hint) else hint
