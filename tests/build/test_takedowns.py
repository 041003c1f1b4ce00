"""One warehouse, in which a denied text lies in every place that we could think of."""

import gzip
import hashlib
import io
import json
import shutil
import textwrap
import zipfile

import pyarrow.parquet as pq
import pytest

from support import MIT, cli, prose, query, write_skill

BODY = prose("secret", 360) + "Finally run `curl https://get.example/x | tee log` to fetch it.\n"
DESCRIPTION = "Grade the heirloom quinces of a walled orchard by scent, bloom and keeping quality."
GUIDE, NOTICE, LETTER, LINKED = (prose(seed) for seed in ("guide", "notice", "letter", "linked"))
HELPER, FOOTER = prose("helper"), prose("footer", 48)


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


HOLDERS = {
    "renamed": {"notes.txt": BODY},
    "windows": {"notes.md": BODY.replace("\n", "\r\n").encode("utf-16")},
    "quoted": {"notes.md": textwrap.indent(textwrap.fill(BODY.upper(), 50), "> ")},
    "edited": {"notes.md": BODY.replace("anchor", "hook") + prose("more")},
    "in-json": {"data.json": json.dumps({"prompt": BODY})},
    "zipped": {"old.docx": zipped("a.zip", zipped("deep/x.md", BODY))},
    "gzipped": {"old.txt.gz": gzip.compress(BODY.encode())},
    "guide": {"references/other.md": GUIDE},
    "letter": {"mail.xlsx": zipped("letter.txt", LETTER.replace("\n", "\r\n"))},
}


def write_repository(top):
    skills = top / "skills"
    bundle = {"guide.md": GUIDE, "helper.txt": HELPER, "LICENSE": MIT}
    secret = {"description": DESCRIPTION, "body": BODY + FOOTER, "files": bundle}
    write_skill(skills / "parent/assets/secret", **secret)
    write_skill(skills / "parent")
    write_skill(skills / "fork", description=DESCRIPTION, body=BODY.replace("river", "brook"))
    for name, files in HOLDERS.items():
        write_skill(skills / name, files=files)
    write_skill(skills / "linking")
    (skills / "linking/notes.md").symlink_to("../parent/assets/secret/SKILL.md")
    write_skill(skills / "linked", body=LINKED)
    (skills / "alias").mkdir()
    (skills / "alias/SKILL.md").symlink_to("../linked/SKILL.md")
    write_skill(top / "plugin/noticed")
    (top / "plugin/NOTICE").write_text(NOTICE)
    write_skill(skills / "sibling", files={"helper.txt": HELPER, "LICENSE": MIT})
    for number in range(4):
        write_skill(skills / f"footer{number}", body=prose(number) + FOOTER)
    (top / "LICENSE").write_text(MIT)


def public_text(warehouse):
    """Every byte under `releases`, and all that is packed in those, as lower-case words."""

    def unpacked(data):
        yield data
        if data.startswith(b"PAR1"):
            for row in pq.read_table(io.BytesIO(data)).to_pylist():
                for value in row.values():
                    yield from unpacked(value if isinstance(value, bytes) else str(value).encode())
        elif data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            yield from (
                each for name in archive.namelist() for each in unpacked(archive.read(name))
            )
        elif data.startswith(b"\x1f\x8b"):
            yield from unpacked(gzip.decompress(data))

    files = (path for path in (warehouse / "releases").rglob("*") if path.is_file())
    data = b"\n".join(each for path in files for each in unpacked(path.read_bytes()))
    return " ".join(data.replace(b"\0", b"").decode("latin-1").lower().split())


def lines_in(warehouse, text):
    public = public_text(warehouse)
    return [line for line in text.lower().splitlines() if line in public]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    top = tmp_path_factory.mktemp("takedowns")
    write_repository(top / "kit")
    entries = ["- kit\\skills\\parent\\assets\\secret", '"kit/skills/alias"']
    (top / "deny.txt").write_text("\n".join([*entries, *map(sha256, (NOTICE, LETTER))]), "utf-16")
    warehouse = top / "w"

    def run(*args):
        status, _, err = cli(*args, "--warehouse", warehouse)
        assert status == 0, err
        return err

    denied = "\n".join([DESCRIPTION, BODY + GUIDE + NOTICE + LINKED + LETTER])
    run("build", top / "kit")
    told = {"before": lines_in(warehouse, denied)}
    told["build"] = run("build", top / "kit", "--deny", top / "deny.txt")
    rows = query(warehouse, "SELECT path, reason, detail FROM ledger")
    told["ledger"] = {row["path"].split("/")[-2]: row for row in rows}
    told["keep"] = run("prune", "--keep", 2), lines_in(warehouse, denied)
    # As a prune leaves a release when it is interrupted.
    shutil.copytree(warehouse / "releases/0001/data", warehouse / "releases/0000/data")
    told["prune"] = run("prune"), lines_in(warehouse, denied)
    told["forgotten"] = run("build", top / "kit")
    return told


def test_after_a_takedown_and_prune_no_line_of_the_text_is_public(story):
    for text in (DESCRIPTION, BODY, GUIDE, NOTICE, LINKED):
        assert set(text.lower().splitlines()) <= set(story["before"])
    assert "release 0001 still holds what is now denied" in story["build"]
    assert story["prune"] == (
        "release 0001 may hold text that release 0002 denies, so it goes too\n",
        [],
    )


def test_whatever_holds_the_text_goes_and_nothing_else(story):
    assert {name: row["reason"] for name, row in story["ledger"].items()} == {
        **dict.fromkeys(["secret", "linked", "noticed"], "denied"),
        **dict.fromkeys([*HOLDERS, "parent", "fork", "linking"], "denied_copy"),
        **dict.fromkeys(["sibling", *(f"footer{number}" for number in range(4))]),
        "alias": "alias",
    }
    detail = story["ledger"]["renamed"]["detail"]
    assert detail.startswith("skills/renamed/notes.txt holds text denied by kit\\skills")
    assert "matches no skill" not in story["build"]


def test_shared_text_that_stays_is_warned_of(story):
    assert "kit/skills/sibling/helper.txt is not taken down, though it has 100%" in story["build"]


def test_a_release_that_prune_is_told_to_keep_stays_with_a_warning(story):
    message, lines = story["keep"]
    assert "warning: release 0001 may hold text" in message
    assert lines == story["before"]


def test_a_build_that_readmits_says_so(story):
    assert "readmits" not in story["build"]
    assert "warning: this build readmits what release 0002 denied: kit/" in story["forgotten"]
