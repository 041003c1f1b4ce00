from dataclasses import replace

import pytest

from skillmill.core.settings import Settings
from skillmill.engine.rows import SCHEMA
from skillmill.stages.filter.steps import filter_rows
from skillmill.warehouse import storage
from support import parsed_rows, prose, write_skill


@pytest.fixture
def rows(run, tmp_path):
    write_skill(tmp_path / "repo/error", body="404: Not Found")
    write_skill(tmp_path / "repo/sound", body="x" * 900)
    write_skill(tmp_path / "repo/tests/empty", body=prose(1), files={"SKILL.md": ""})
    return parsed_rows(run, {"repo": tmp_path / "repo"}).sort("path")


def test_a_drop_names_the_stage_and_an_earlier_one_stands(run, rows):
    assert filter_rows(run, rows).select("stage", "reason").rows() == [
        ("filter", "error_page"),
        (None, None),
        ("parse", "empty_file"),
    ]


def test_moving_a_limit_reads_no_text_again(run, rows):
    filter_rows(run, rows)
    storage.delete_folder(run.layout.private("cache", "shards"))
    stricter = filter_rows(replace(run, settings=Settings(min_body=1000)), rows)
    assert stricter["detail"][1] == "the body is too short: 900 characters, under 1000"


def test_no_rows(run, rows):
    assert filter_rows(run, rows.clear()).schema == SCHEMA
