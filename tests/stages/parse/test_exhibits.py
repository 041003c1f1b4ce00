"""What a bundle's archives hold counts as if it lay unpacked."""

import gzip

import pytest

from packed import PNG, tarred, zipped
from skillmill.core.records import File, Folder, Snapshot
from skillmill.rules.license import evidence
from skillmill.rules.license.files import read_file
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.verdicts import weigh
from skillmill.stages.parse.exhibits import exhibits
from skillmill.warehouse import blobs, storage
from skillmill.warehouse.layout import Layout
from support import MIT

SKILL = "---\nname: quilt\ndescription: Sew a quilt.\nlicense: {}\n---\nSteps.\n"
CLOSED = "Proprietary. You may not redistribute this software."
SOLD = {"pro/SKILL.md": SKILL.format("Proprietary")}
GPL = '{"license": "GPL-3.0-only"}'
RESTRICTED = {
    "field": zipped(SOLD),
    "nested": zipped({"inner.tgz": gzip.compress(tarred(SOLD))}),
    "after a picture": PNG + zipped(SOLD),
    "licence file": zipped({"lib\\LICENSE": CLOSED}),
    "manifest at the top": zipped({"package.json": GPL}),
    "manifest above a skill": zipped({"p/plugin.json": GPL, "p/skills/a/SKILL.md": "Steps."}),
    "tag": tarred({"run.py": "# SPDX-License" + "-Identifier: GPL-3.0-only\n"}),
}
HARMLESS = {
    "itself": zipped({"q/SKILL.md": SKILL.format("MIT"), "q/LICENSE": MIT, "q/._LICENSE": "\0\5"}),
    "templates": zipped({"letter.md": "Dear reader,", "README.md": "Fill these in."}),
    "office": zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": "<w>Hello</w>"}),
    "table": gzip.compress(b"port,name\n22,ssh\n"),
}


def verdict(layout, archive):
    contents = {"SKILL.md": SKILL.format("MIT").encode(), "extra.bin": archive}
    files = (File(p, blobs.put(layout, data), len(data), 0o100644) for p, data in contents.items())
    found = Snapshot("a/b", "c", "community", "a", ()), Folder("quilt/SKILL.md", tuple(files))
    collected = exhibits(layout, {"key": found}, {"key": "MIT"})["key"]
    texts = {sha256: blobs.get(layout, sha256) for sha256 in evidence.digests(collected)}
    readings = {sha256: read_file(text, lambda *_: ()) for sha256, text in texts.items()}
    return weigh(evidence.decode(collected), readings, Policy(copyleft=False))


@pytest.mark.parametrize("name", RESTRICTED | HARMLESS)
def test_an_archive_is_judged_by_what_it_holds(tmp_path, name):
    found = verdict(Layout(str(tmp_path)), (RESTRICTED | HARMLESS)[name])
    assert found.status == ("restricted" if name in RESTRICTED else "allowed")
    assert not found.own


def test_a_packed_licence_is_stored_again_after_pruning(tmp_path):
    layout, archive = Layout(str(tmp_path)), zipped({"lib/LICENSE": MIT})
    first = verdict(layout, archive)
    assert first.pieces[1].path == "quilt/extra.bin/lib/LICENSE"
    storage.delete([blobs.location(layout, first.pieces[1].sha256)])
    assert verdict(layout, archive) == first
