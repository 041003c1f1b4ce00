"""Reading a release from the Hub of `hub_server`."""

import json

import pytest

from skillmill.warehouse.hub import Dataset, read_name
from support import cli, files_in

NAME, PART = "lab/skills", "data/skills/part-00000.parquet"
THERE = ("--warehouse", f"hf://datasets/{NAME}")


@pytest.fixture
def public(sample_warehouse):
    return files_in(sample_warehouse / "releases/0001")


@pytest.mark.parametrize("start", ["", "hf://", "hf://datasets/", "https://hf.co/datasets/"])
def test_a_name_is_read_however_it_was_copied(start):
    assert read_name(f" {start}{NAME}/") == Dataset(NAME)
    assert read_name(f"{start}{NAME}@v1.0") == Dataset(NAME, "v1.0")


def test_commands_answer_as_from_the_folder(hub, public, release, tmp_path, monkeypatch):
    hub.put(NAME, public, tag="0001")
    hub.put(NAME, {"manifest.json": b"later"})
    for command in (["sql", "FROM funnel"], ["search", "profile a CSV file"], ["verify"]):
        expected = cli(*command, "--warehouse", release)
        assert cli(*command, *THERE, "--release", "1")[:2] == (0, expected.out)
    fetched = [request.path for request in hub.requests if request.method == "GET"]
    assert len([path for path in fetched if f"{NAME}/resolve/" in path]) == len(public)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    hub.requests.clear()
    for folder, source in (("here", release), ("there", f"hf://{NAME}@0001")):
        cli("export", "csv-quality-report", "--to", tmp_path / folder, "--warehouse", source)
    assert files_in(tmp_path / "there") == files_in(tmp_path / "here") != {}
    assert hub.requests == []


def test_a_file_unlike_the_manifest_is_never_read(hub, public):
    lacking = {path: data for path, data in public.items() if path != PART}
    for files, cause in ((public | {PART: public[PART][::-1]}, "SHA-256"), (lacking, "missing")):
        hub.put(NAME, files)
        for _ in range(2):
            status, out, err = cli("sql", "FROM funnel", *THERE)
            assert (status, out) == (1, "")
            assert f"{PART} is damaged" in err
            assert cause in err


def test_a_card_edited_on_the_hub_fails_only_verify(hub, public):
    hub.put(NAME, public | {"README.md": public["README.md"] + b"Thanks.\n"})
    assert cli("sql", "FROM funnel", *THERE).status == 0
    assert "README.md (altered)" in cli("verify", *THERE).err


def test_a_manifest_cannot_lead_out_of_the_folder(hub, public):
    manifest = json.loads(public["manifest.json"])
    manifest["files"]["../outside"] = manifest["files"]["README.md"]
    hub.put(NAME, public | {"manifest.json": json.dumps(manifest).encode()})
    assert "is not a path within the release" in cli("sql", "FROM funnel", *THERE).err


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf://lab/absent", "there is no hf://datasets/lab/absent"),
        (f"hf://{NAME}@v9", "has no tag v9"),
        (f"hf://{NAME}", "it has no manifest.json"),
        (f"hf://{NAME}/data", "write hf://datasets/OWNER/NAME"),
        ("hf://datasets/lab", "write hf://datasets/OWNER/NAME"),
    ],
)
def test_a_wrong_name_gets_one_line(hub, name, cause):
    hub.put(NAME, {})
    status, _, err = cli("sql", "FROM funnel", "--warehouse", name)
    assert (status, err.count("\n"), cause in err) == (2, 1, True), err
