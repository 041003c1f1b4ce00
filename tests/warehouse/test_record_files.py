from dataclasses import asdict, is_dataclass
from types import NoneType
from typing import get_args, get_origin, get_type_hints

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillmill.sources.entries import Source
from skillmill.sources.fetching import Job, Outcome
from skillmill.sources.mechanisms.discovery import Listing
from skillmill.sources.targets import Target
from skillmill.warehouse import record_files


def anything(kind):
    """Every field is drawn, whether or not it has a default."""
    if is_dataclass(kind):
        fields = {name: anything(hint) for name, hint in get_type_hints(kind).items()}
        return st.builds(kind, **fields)
    if get_origin(kind) is tuple:
        if ... in get_args(kind):
            return st.lists(anything(get_args(kind)[0]), max_size=2).map(tuple)
        return st.tuples(*map(anything, get_args(kind)))
    if NoneType in get_args(kind):
        return st.one_of(*map(anything, get_args(kind)))
    plain = {
        str: st.sampled_from(["", "a", "é\0", "\udc80", "\ud800x"]),
        int: st.integers(0, 10**18),
    }
    return plain[kind] if kind in plain else st.from_type(kind)


@pytest.mark.parametrize("kind", [Source, Listing, Job, Outcome])
@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_the_crawls_records_come_back_as_they_were(tmp_path, kind, data):
    records = data.draw(st.lists(anything(kind), min_size=1, max_size=3))
    records += records[:1]
    record_files.write(file := str(tmp_path / "records.parquet"), kind, records)
    back = list(record_files.read(file, kind))
    assert back == records
    assert list(map(asdict, back)) == list(map(asdict, records))


def test_each_field_is_a_column_that_any_reader_can_query(tmp_path):
    source = Source(name="list", mechanism="sitemap", location="https://example.org")
    jobs = [Job(Target("git", repo, f"https://example.org/{repo}"), source) for repo in "ab"]
    record_files.write(file := str(tmp_path / "jobs.parquet"), Job, jobs)
    rows = duckdb.connect().execute("SELECT target.repo, source.name FROM read_parquet(?)", [file])
    assert rows.fetchall() == [("a", "list"), ("b", "list")]
