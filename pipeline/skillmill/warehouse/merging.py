"""Merging a cache's small segments. Each refresh leaves one wherever a skill has changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from skillmill.warehouse import blobs, cache, parquet, shards, storage
from skillmill.warehouse.buckets import Span, encode_segment, segments_in
from skillmill.warehouse.layout import Layout

_FEWEST = 4
"""Fewer are not worth merging. A cold build leaves two or three where its batches meet."""


def merge_segments(layout: Layout) -> None:
    """No build may be running. Shards stay as they are, since releases name them."""
    folders: dict[str, list[str]] = defaultdict(list)
    for path in storage.names(layout.private("cache")):
        folder, _, name = path.rpartition("/")
        if not folder.startswith(f"{shards.KIND}/"):
            folders[layout.private("cache", folder)].append(name)
    for folder, names in folders.items():
        spans = {storage.join(folder, name): span for name, span in segments_in(names).items()}
        for group in _overlapping(spans):
            if len(group) >= _FEWEST:
                _merge(folder, {segment: spans[segment] for segment in group})


def _overlapping(spans: Mapping[str, Span]) -> Iterator[Sequence[str]]:
    """Group segments that all cover one place, so that a merged one stays about as narrow."""
    group: list[str] = []
    for segment in sorted(spans, key=spans.__getitem__):
        if not all(spans[segment].reaches(spans[other]) for other in group):
            yield group
            group = []
        group.append(segment)
    yield group


def _merge(folder: str, spans: Mapping[str, Span]) -> None:
    intact = (segment for segment in spans if not cache.is_damaged(segment))
    tables = {segment: parquet.read(segment) for segment in intact}
    small = [segment for segment, table in tables.items() if len(table) < blobs.PART_SIZE]
    if len(small) > 1:
        span = Span.around([spans[segment] for segment in small])
        name, data = encode_segment(span, pa.concat_tables(tables[segment] for segment in small))
        storage.write(storage.join(folder, name), data)
        storage.delete(small)
