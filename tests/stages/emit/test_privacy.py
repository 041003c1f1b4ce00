"""Builds of skills with planted personal data and a planted credential. All of it is made up."""

import io
import json
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import skillmill
from judge_fixtures import DANGEROUS
from skillmill.index import postings
from skillmill.warehouse.database import open_database
from skillmill.warehouse.departures import departures
from support import MIT, cli, files_in, mobile_number, prose, query, write_registry, write_skill

MOBILE = mobile_number(1)
# What a search would look for, and how it is written.
PLANTED = {
    "description": ("vorquandel", "vorquandel@brisquith-quay.net"),
    "body": ("tesmerault", "tesmerault@brisquith-quay.net"),
    "field": ("ulbrathine", "ulbrathine@brisquith-quay.net"),
    "tag": ("ozmerlind", "ozmerlind@brisquith-quay.net"),
    "home": ("quillastrom", "/Users/quillastrom/notes"),
    "script": ("drenvolax", "/home/drenvolax/bin"),
    "wide": ("pelthorny", "C:\\Users\\pelthorny\\Desktop"),
    "file name": ("yarwindle", "yarwindle@brisquith-quay.net"),
    "archive": ("skarrowen", "skarrowen@brisquith-quay.net"),
    "readme": ("hexmorrow", "hexmorrow@brisquith-quay.net"),
    "phone": (MOBILE[-7:], MOBILE),
}
HOLDER = "Copyright 2026 Wrenfold <wrenfold@brisquith-quay.net>"
TOKEN = "gh" + "p_" + "aZ3kQ9xW2mV7bN4cR8tY1uH6jL5pD0sFgE3q"


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("people.txt", text)
    return packed.getvalue()


def write_source(source):
    at = {place: written for place, (_, written) in PLANTED.items()}
    source.mkdir()
    (source / "README.md").write_text(f"## License\n\nMIT. Write to {at['readme']} about it.\n")
    personal = {
        "description": f"Sort the lantern parcels for {at['description']} every week.",
        "body": f"{prose('mail')}\nSend it to {at['body']}. Phone: {at['phone']}\n\n{HOLDER}\n"
        + f"Open {at['home']} again.\n" * 6,
        "author": at["field"],
        "tags": f"[parcels, {at['tag']}]",
        "files": {
            "scripts/run.sh": f"#!/bin/sh\nsudo rm -rf {at['script']}\n",
            "notes.txt": f"Look in {at['wide']}\r\n".encode("utf-16"),
            f"inbox/{at['file name']}/letter.md": "Dear all.\n",
            "people.zip": zipped(f"Ask {at['archive']}.\n"),
            "LICENSE": MIT.replace("Copyright (c) 2026 Example Project", HOLDER),
        },
    }
    write_skill(source / "mail", **personal)
    write_skill(source / "mail-copy", name="mail", **personal)
    write_skill(source / "plain", body=f"{prose('plain')}\nWrite to user@example.com.\n")
    write_skill(source / "kept", body=f"{prose('kept')}\nSend it to {at['body']}.\n")
    write_skill(source / "leaky", body=f"{prose('leaky')}\nGITHUB_TOKEN={TOKEN}\n")
    doubtful = {"tests/login.py": f'GITHUB_TOKEN = "{TOKEN[:-2]}7x"\n'}
    write_skill(source / "doubtful", files=doubtful)
    write_skill(source / "thief", **DANGEROUS)
    write_skill(source / "stub", name=at["body"], body="Too short.")
    (source / "stub" / "SKILL.md.old").symlink_to("/nowhere")
    (source / at["file name"]).symlink_to("/nowhere")


@pytest.fixture(scope="module")
def built(sample_warehouse, tmp_path_factory):
    """One warehouse for all settings, so that its caches are full of what was not redacted."""
    root = tmp_path_factory.mktemp("privacy")
    warehouse = root / "warehouse"
    # The sample's caches spare these builds from loading ScanCode.
    ignored = shutil.ignore_patterns("releases", "builds")
    shutil.copytree(sample_warehouse, warehouse, ignore=ignored)
    write_source(root / "source")
    registry = write_registry(root / "registry.yaml", {"acme": root / "source"})

    def build(**settings):
        chosen = skillmill.Settings(**settings)
        done = skillmill.build(registry=registry, warehouse=warehouse, workers=1, settings=chosen)
        return Path(shutil.copytree(done.location, root / done.release))

    report = build()
    assert cli("rule", "kept", "--keep", "--reason", "Read.", "--warehouse", warehouse).status == 0
    redact, drop = build(personal_data="redact"), build(personal_data="drop", dropped="counted")
    return SimpleNamespace(warehouse=warehouse, report=report, redact=redact, drop=drop)


def readable(value):
    """Yield all the text in a value, unpacking what it packs."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from readable(each)
    elif isinstance(value, bytes) and value.startswith(b"PAR1"):
        yield from readable(pq.read_table(io.BytesIO(value)).to_pylist())
    elif isinstance(value, bytes) and value.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(value)) as archive:
            yield from readable([archive.read(name) for name in archive.namelist()])
    elif isinstance(value, bytes):
        yield value.replace(b"\0", b"").decode("latin-1")
    else:
        yield str(value)


def everything_in(release):
    return "\n".join(readable(files_in(release))).lower()


def planted_in(release):
    text = everything_in(release)
    return {place for place, (token, _) in PLANTED.items() if token in text}


def manifest(release):
    return json.loads((release / "manifest.json").read_text())


def test_by_default_it_is_counted_and_released_and_only_the_warehouse_says_where(built):
    assert planted_in(built.report) == set(PLANTED)
    counts = {"skills": 2, "email": 2, "phone": 1, "home": 1}
    assert manifest(built.report)["personal_data"] == counts
    said = "Skills with personal data: 2 (2 with an e-mail address, 1 with a phone number, 1 with"
    assert said in (built.report / "README.md").read_text()
    assert f'class="noted">{said}' in cli("report", "--warehouse", built.report, "-o", "-").out
    assert query(built.report, "FROM personal_data") == []
    scripts = "SELECT kind, value, line FROM personal_data WHERE file = 'scripts/run.sh'"
    assert query(built.warehouse, scripts, "0001") == [
        {"kind": "home", "value": "drenvolax", "line": 2}
    ]


@pytest.mark.parametrize("setting", ["redact", "drop"])
def test_nothing_planted_is_left_in_the_public_bytes(built, setting):
    release = getattr(built, setting)
    assert planted_in(release) == set()
    assert cli("verify", release).status == 0


def test_the_indexes_are_those_of_the_redacted_text(built):
    texts = query(built.redact, "SELECT name, description, body FROM skills ORDER BY repo, path")
    entries = enumerate(postings.skill_entries(*text.values()) for text in texts)
    for name, expected in postings.encode(postings.invert(entries, len(texts))).items():
        assert (built.redact / "index" / name).read_bytes() == expected
    vectors = "SELECT name, embedding FROM skills JOIN embeddings USING (skill_id) ORDER BY name"
    pairs = zip(query(built.report, vectors), query(built.redact, vectors), strict=True)
    assert [old["name"] for old, new in pairs if old != new] == ["mail"]


def test_a_redacted_skill_is_marked_and_keeps_all_else(built, tmp_path):
    marked = query(built.redact, "SELECT name FROM skills WHERE modified ORDER BY 1")
    assert [row["name"] for row in marked] == ["kept", "mail"]
    assert (built.redact / "attribution/part-00000.txt").read_text().count("(modified") == 2
    changes = cli("diff", "0001", "0002", "--format", "json", "--warehouse", built.warehouse).out
    assert [(one["name"], one["reason"]) for one in json.loads(changes)] == [
        ("kept", "content"),
        ("mail", "content"),
    ]
    exported = cli("export", "mail", "--to", tmp_path, "--warehouse", built.redact)
    assert "mail is modified" in exported.err
    files = files_in(tmp_path / "mail")
    assert files["scripts/run.sh"] == b"#!/bin/sh\nsudo rm -rf /home/REDACTED_BY_SKILLMILL/bin\n"
    assert (
        files["notes.txt"].decode("utf-16")
        == "Look in C:\\Users\\REDACTED_BY_SKILLMILL\\Desktop\r\n"
    )
    assert "people.zip" not in files
    assert all(HOLDER.encode() in files[name] for name in ("SKILL.md", "LICENSE"))


def test_a_release_that_is_read_as_a_table_keeps_its_marks(built, tmp_path):
    again = skillmill.build(built.redact, warehouse=tmp_path / "w", workers=1).location
    for table in ("skills", "ledger"):
        marks = {row["name"]: row["modified"] for row in query(again, f"FROM {table}")}
        assert (marks["kept"], marks["plain"]) == (True, False)
    changes = json.loads(cli("diff", built.redact, again, "--format", "json").out)
    assert [one for one in changes if "content" in one["reason"]] == []


def test_a_ruling_outlives_redaction_and_turns_a_drop_into_one(built):
    assert query(built.redact, "SELECT applied FROM rulings") == [{"applied": True}]
    hashes = "SELECT skill_id, content_hash FROM ledger ORDER BY 1"
    assert query(built.redact, hashes) == query(built.report, hashes)
    released = query(built.drop, "SELECT name, modified FROM skills ORDER BY 1")
    assert {row["name"]: row["modified"] for row in released} == {
        "doubtful": False,
        "kept": True,
        "plain": False,
    }
    assert query(built.warehouse, "SELECT name, detail FROM ledger WHERE stage = 'select'") == [
        {"name": "mail", "detail": "it holds personal data: email, home, phone"}
    ]
    assert "1 redacted and marked `modified`, 1 dropped." in (built.drop / "README.md").read_text()


def test_the_public_part_does_not_tell_a_credential_from_other_dangers(built):
    judged = """
        SELECT reason, detail, flags, risk, verdicts.safety, risks.safety AS scanned
        FROM ledger JOIN verdicts USING (skill_id) JOIN risks USING (skill_id)
        WHERE name IN ('leaky', 'thief') ORDER BY name"""
    unsafe = dict.fromkeys(("detail", "flags", "safety", "scanned"))
    assert query(built.report, judged) == [unsafe | {"reason": "unsafe", "risk": "dangerous"}] * 2
    private = query(built.warehouse, judged, "0001")
    assert [row["reason"] for row in private] == ["credential", "hard_flag"]
    assert private[0]["flags"] == ["secret_leak"]


def test_the_public_part_does_not_point_at_what_may_be_a_credential(built):
    doubts = "SELECT file, line FROM findings WHERE rule LIKE 'possible-%'"
    assert query(built.warehouse, doubts, "0001") == [{"file": "tests/login.py", "line": 1}]
    assert query(built.report, doubts) == [{"file": None, "line": None}]
    assert "at a withheld place" in cli("why", "doubtful", "--warehouse", built.report).out


def test_a_skill_that_is_only_counted_is_not_said_to_be_deleted(built):
    mail = query(built.report, "FROM skills WHERE name = 'mail'")
    for place, reason in ((built.drop, "unlisted"), (built.warehouse, "personal_data")):
        with open_database(place) as database:
            assert departures(database, mail)[mail[0]["skill_id"]][0] == reason


def test_counted_drops_are_named_only_in_the_warehouse(built):
    dropped = query(built.warehouse, "SELECT skill_id, path FROM ledger WHERE outcome = 'dropped'")
    names = [value.lower() for row in dropped for value in row.values()]
    listed, counted = everything_in(built.report), everything_in(built.drop)
    assert len(dropped) == 5
    assert [name for name in names if name not in listed or name in counted] == []
    assert sum(drop["skills"] for drop in manifest(built.drop)["funnel"]["dropped"]) == 5


def test_publishing_sends_nothing_planted_and_warns_of_what_went_before(built, hub):
    def publish(name, release):
        done = cli("publish", name, "--warehouse", built.warehouse, "--release", release.name)
        assert done.status == 0, done.err
        return done.err

    assert "2 redacted" in publish("lab/clean", built.redact)
    assert "they may hold the names of dropped skills. To" in publish("lab/clean", built.drop)
    held = list(hub.repositories["lab/clean"].commits.values())
    sent = "\n".join(readable([held, [request.body for request in hub.requests]])).lower()
    assert "wrenfold" in sent
    assert [token for token, _ in (*PLANTED.values(), (TOKEN.lower(), "")) if token in sent] == []

    assert "note: Skills with personal data: 2" in publish("lab/hasty", built.report)
    assert "they may hold personal data that this release" in publish("lab/hasty", built.redact)
