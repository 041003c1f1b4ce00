"""Publishing to the Hub of `hub_server`."""

import base64
import io
import json
from collections import Counter

import pytest

from hub_server import ATTRIBUTES, RefusedError
from skillmill.deliver import publishing
from support import cli, files_in

NAME = "lab/skills"
pytestmark = pytest.mark.usefixtures("hub")


def publish(warehouse, *args):
    return cli("publish", NAME, "--warehouse", warehouse, *args)


def writes(hub):
    return [request for request in hub.requests if request.method not in ("GET", "HEAD")]


def sent(hub):
    """Every file's bytes that reached the Hub, by either way."""
    for request in hub.requests:
        if request.method == "PUT":
            yield request.body
        elif "/commit/" in request.path:
            values = (json.loads(line)["value"] for line in request.body.splitlines())
            yield from (base64.b64decode(one["content"]) for one in values if "content" in one)


def test_the_public_part_alone_is_sent_and_tagged(hub, sample_warehouse):
    public = files_in(sample_warehouse / "releases/0001")
    status, out, err = publish(sample_warehouse)
    assert (status, out) == (0, f"Release 0001 is published: hf://datasets/{NAME}@0001\n")
    assert "note: The card has no contact" in err
    assert "ok: Every licence is allowed" in err
    repository = hub.repositories[NAME]
    assert repository.files("0001") == repository.files() == ATTRIBUTES | public
    assert not repository.private
    assert Counter(sent(hub)) == Counter(public.values())
    assert not any(bytes(sample_warehouse) in request.body for request in hub.requests)

    hub.requests.clear()
    assert "already published" in publish(sample_warehouse).err
    assert writes(hub) == []


@pytest.mark.parametrize(("step", "passing"), [("/objects/", 12), ("/commit/", 0), ("/tag/", 0)])
def test_a_cut_upload_is_no_release_and_resumes(hub, republished, monkeypatch, step, passing):
    monkeypatch.setattr(publishing, "BYTES_PER_BATCH", 50_000)
    old, new = (ATTRIBUTES | files_in(republished / "releases" / name) for name in ("0001", "0002"))
    hub.put(NAME, old, tag="0001")

    def cut(request):
        if step in request.path and sum(step in one.path for one in hub.requests) > passing:
            raise RefusedError(400, "The connection was cut")

    hub.before = cut
    status, _, err = publish(republished)
    repository = hub.repositories[NAME]
    assert status == 1
    assert err.endswith("The connection was cut. Run the same command to resume\n")
    assert list(repository.tags) == ["0001"]
    assert repository.files() == (new if step == "/tag/" else old)

    arrived, hub.before, hub.requests = set(repository.objects.values()), lambda _: None, []
    assert publish(republished).status == 0
    assert repository.files("0002") == new
    assert len(repository.commits) == 2
    assert arrived
    assert not arrived & set(sent(hub))


def test_a_second_release_replaces_the_first_and_says_what_stays(hub, republished):
    old, new = (files_in(republished / "releases" / name) for name in ("0001", "0002"))
    own = {"paper.pdf": b"%PDF", ".gitignore": b"index/\n"}
    hub.put(NAME, old | own | {"data/skills/part-00007.parquet": b"stale"}, tag="0001")
    status, _, err = publish(republished)
    assert status == 0
    assert hub.repositories[NAME].files() == ATTRIBUTES | own | new
    assert "under the tags 0001" in err
    assert "may hold skills that this release takes down" in err
    query = "SELECT count(*) AS n FROM skills WHERE name = 'release-notes'"
    for tag, count in (("", 0), ("@0001", 1)):
        rows = cli("sql", query, "--format", "json", "--warehouse", f"hf://{NAME}{tag}").out
        assert json.loads(rows) == [{"n": count}]


def test_a_dry_run_lists_the_changes_and_needs_no_token(hub, republished, monkeypatch):
    monkeypatch.setattr(publishing, "get_token", lambda: None)
    hub.put(NAME, files_in(republished / "releases/0001") | {"index/old": b"1", "notes.md": b"22"})
    status, out, _ = publish(republished, "--dry-run", "--format", "json")
    public = files_in(republished / "releases/0002")
    assert status == 0
    assert {row["file"]: (row["change"], row["bytes"]) for row in json.loads(out)} == {
        **{path: ("send", len(data)) for path, data in public.items()},
        ".gitattributes": ("leave", len(ATTRIBUTES[".gitattributes"])),
        "notes.md": ("leave", 2),
        "index/old": ("delete", 1),
    }
    assert "needs a token" in publish(republished).err
    assert writes(hub) == []


def test_a_terminal_is_asked_first(hub, release, monkeypatch):
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("n\n"))
    terminal.isatty = lambda: True
    assert publish(release).status == 130
    assert writes(hub) == []
    assert publish(release, "--yes", "--private", "--tag", "v1.0").status == 0
    assert (hub.repositories[NAME].private, list(hub.repositories[NAME].tags)) == (True, ["v1.0"])


def test_hidden_files_and_linked_folders_are_not_sent(hub, release, sample_warehouse):
    public = files_in(release)
    (release / ".env").write_text("KEY=dummy")
    (release / "private").symlink_to(sample_warehouse / "private")
    assert publish(release).status == 0
    assert Counter(sent(hub)) == Counter(public.values())


@pytest.mark.parametrize(
    ("path", "problem"), [("data/ledger/part-00000.parquet", "altered"), ("extra", "unlisted")]
)
def test_a_link_to_a_private_file_stops_it(hub, release, sample_warehouse, path, problem):
    (release / path).unlink(missing_ok=True)
    (release / path).symlink_to(sample_warehouse / "private/builds/0001/ledger/part-00000.parquet")
    status, _, err = publish(release)
    assert (status, err) == (1, f"skillmill: release 0001 is damaged: {path} ({problem})\n")
    assert hub.requests == []


def test_what_must_not_be_published_is_refused_at_once(hub, release, republished):
    manifest = json.loads((release / "manifest.json").read_text())
    (release / "manifest.json").write_text(json.dumps(manifest | {"redistributable": False}))
    for outcome, cause in (
        (publish(release, "--private"), "is not for redistribution"),
        (publish(republished, "--release", "1"), "may hold what release 0002 takes down"),
        (publish(republished, "--tag", "main"), "cannot be a tag"),
        (cli("publish", "skills", "--warehouse", republished), "OWNER/NAME"),
        (cli("publish", f"{NAME}@v1", "--warehouse", republished), "--tag v1"),
    ):
        assert (outcome.status, outcome.err.count("\n")) == (2, 1)
        assert cause in outcome.err
    assert hub.requests == []


def test_what_is_on_the_hub_is_not_overwritten_by_mistake(hub, release, republished):
    later = files_in(republished / "releases/0002")
    for files, tag, args, cause in (
        ({"data/train.csv": b"a,b"}, None, [], "holds data/train.csv, and no release"),
        ({}, None, ["--private"], "is already public"),
        (later, None, [], "which was built later"),
        (later, "0001", [], "is another release"),
    ):
        hub.put(NAME, files, tag=tag)
        status, _, err = publish(release, *args)
        assert (status, cause in err) == (2, True), err
    assert writes(hub) == []


def test_another_publishers_commit_is_not_mixed_in(hub, release):
    hub.put(NAME, {})
    theirs = {"data/skills/part-00009.parquet": b"theirs"}
    hub.before = lambda request: "/commit/" in request.path and hub.put(NAME, theirs)
    assert publish(release).status == 1
    assert hub.repositories[NAME].files() == ATTRIBUTES | theirs


def test_a_wrong_token_is_named(release, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    status, _, err = publish(release)
    assert status == 2
    assert "Invalid credentials" in err.splitlines()[-1]
    assert "hf_expired" not in err
