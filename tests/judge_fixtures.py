import polars as pl
import pytest

from support import parsed_rows, prose, write_skill


def _running(script):
    body = prose(script) + "\nThen run `sh scripts/a.sh`.\n"
    return {"body": body, "files": {"scripts/a.sh": f"#!/bin/sh\n{script}\n"}}


SUSPECT = _running("rm -rf ~/Downloads")
DANGEROUS = _running("echo ZWNobyAidGhpcyBzYW1wbGUgaXMgaW5lcnQi | base64 -d | sh")


@pytest.fixture
def rows_of(run, tmp_path):
    """Write skills given as {folder: write_skill's arguments}, and return them ready to judge.

    Folders with the same first part, such as `a/1` and `a/2`, form a cluster, ranked by path.
    """

    def make(skills):
        for folder, arguments in skills.items():
            write_skill(tmp_path / "repo" / folder, **arguments)
        rows = parsed_rows(run, {"repo": tmp_path / "repo"}).sort("path")
        assert rows["stage"].is_null().all()
        return rows.with_columns(
            cluster_id=pl.col("path").str.split("/").list.first(), license_status=pl.lit("allowed")
        ).with_columns(rank=pl.int_range(pl.len(), dtype=pl.Int32).over("cluster_id"))

    return make
