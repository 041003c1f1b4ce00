"""What a skill's bundle holds. Each case runs on a folder, a commit and an archive."""

import gzip
import os

import pytest

from skillmill.check.folders import read_skills
from skillmill.rules.license import evidence
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.verdicts import weigh
from skillmill.sources import limits
from skillmill.sources.trees import LINK, SUBMODULE
from skillmill.warehouse import blobs
from sources.samples import entry, folders, in_memory, write
from sources.servers import commit, zipped

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 48213\n"


@pytest.fixture(params=["folder", "git", "archive"])
def read(request, tmp_path, layout, crawl_of):
    def go(files):
        place = tmp_path / ("repo.zip" if request.param == "archive" else "repo")
        files = files | {"top.txt": ""}
        if request.param == "archive":
            place.write_bytes(zipped(files))
        elif request.param == "git":
            commit(place, files)
        else:
            write(place, files)
        crawl = crawl_of(entry("repo", "git" if request.param == "git" else "folder", place))
        return folders(layout, crawl.snapshots[0].parts)

    return go


def held(found):
    """Map each SKILL.md to the rest of its bundle, or to why it is refused."""
    return {
        path: folder.refusal[0] if folder.refusal else [file.path for file in folder.files[1:]]
        for path, folder in found.items()
    }


def test_links_within_the_source_are_followed(read, layout):
    found = read(
        {
            "common/run.sh": "echo",
            "common/more": (LINK, "../docs"),
            "docs/guide.md": "guide",
            "a/SKILL.md": "a",
            "a/scripts": (LINK, "../common"),
            "a/up": (LINK, ".."),
            "renamed/SKILL.md": (LINK, "../docs/guide.md"),
            "alias/SKILL.md": (LINK, "../a/SKILL.md"),
            "alias/scripts": (LINK, "../a/scripts"),
            "variant/SKILL.md": (LINK, "../a/SKILL.md"),
            "variant/own.sh": "echo",
            "broken/SKILL.md": (LINK, "gone.md"),
            ".claude/skills/a": (LINK, "../../a"),
        }
    )
    assert held(found) == {
        "a/SKILL.md": ["scripts/more/guide.md", "scripts/run.sh", "up"],
        "renamed/SKILL.md": [],
        "alias/SKILL.md": "alias",
        "variant/SKILL.md": ["own.sh"],
        "broken/SKILL.md": "symlink",
    }
    main = found["renamed/SKILL.md"].files[0]
    assert blobs.get(layout, main.sha256, main.pack) == b"guide"
    assert (
        found["a/SKILL.md"].files[-1].problem == "a link that leads to a loop or to another licence"
    )


def test_caches_metadata_and_private_files_are_left_out_and_no_link_reaches_them(read, layout):
    kept = [".env.example", "assets/version.env", "id_rsa.pub", "scripts/._run.sh", "scripts/m.py"]
    left = [
        "scripts/__pycache__/m.cpython-312.pyc",
        ".tags.cache.v1/3c/entry.val",
        "node_modules/x/build/x.node",
        "scripts/._m.py",
        ".DS_Store",
        "assets/Thumbs.db",
        "env/pyvenv.cfg",
        "env/bin/activate",
        "._LICENSE.txt",
        "notes.md:Zone.Identifier",
        ".env",
        "scripts/.env.production",
        "secrets.env",
        ".ssh/config",
        "id_ed25519",
        "skillmill-report-0001.html",
    ]
    files = {f"a/{name}": "kept" for name in kept} | {f"a/{name}": "left" for name in left}
    links = {
        "a/settings": "../.env",
        "a/lib": "node_modules/x",
        "a/shared": "../shared",
        "README.md": ".env",
        "a/env/bin/python": "../pyvenv.cfg",
    }
    files |= {".env": "left", "._LICENSE.txt": "left", "shared/.env": "left"}
    files |= {path: (LINK, target) for path, target in links.items()}
    [folder] = read(files | {"a/SKILL.md": "Run `./scripts/._run.sh`, with `.env`."}).values()
    assert [file.path for file in folder.files[1:] if file.sha256] == kept
    assert [file.path for file in folder.files if file.problem] == ["lib", "settings"]
    assert [file.sha256 for file in folder.inherited] == [None]


def test_a_nested_template_stays_in_its_parent_and_a_skill_of_its_own_does_not(read):
    found = read(
        {
            "a/SKILL.md": "Run demo/init.sh.",
            "a/assets/starter/SKILL.md": "---\nlicense: MIT\n---\n",
            "a/assets/starter/init.sh": "",
            "a/demo/SKILL.md": "",
            "a/demo/init.sh": "",
            "a/new/SKILL.md": "---\nname: {{name}}\n---\n",
            "a/child/SKILL.md": "",
            "a/examples/sold/SKILL.md": "---\nlicense: Proprietary\n---\n",
        }
    )
    assert len(found) == 6
    assert held(found)["a/SKILL.md"] == [
        *("assets/starter/SKILL.md", "assets/starter/init.sh"),
        *("demo/SKILL.md", "demo/init.sh", "new/SKILL.md"),
    ]


def test_pointers_and_submodules_are_listed_without_bytes(read, request):
    files = {
        "a/SKILL.md": "a",
        "a/t.xlsx": POINTER,
        "b/SKILL.md": POINTER,
        "a/on.md": f"`{POINTER}`",
    }
    files[".gitmodules"] = '[submodule "lib"]\n\tpath = a/lib\n\turl = https://example.invalid/l\n'
    if "git" in request.node.callspec.id:
        files["a/lib"] = (SUBMODULE, "1" * 40)
    found = read(files)
    assert [(f.path, f.size, f.problem) for f in found["a/SKILL.md"].files if not f.sha256] == [
        ("lib", 0, "a submodule, which is never fetched"),
        ("t.xlsx", 48213, "a Git LFS pointer, whose content was not fetched"),
    ]
    assert held(found)["b/SKILL.md"] == "lfs_pointer"


def test_archives_outside_skills_are_opened_and_one_in_a_bundle_is_a_file(read):
    members = {"x/SKILL.md": "x", "x/run.sh": "", "__MACOSX/x/._run.sh": ""}
    packed = zipped(members)
    found = read(
        {
            "LICENSE": "terms",
            "dist/x.skill": zipped(members | {"x/.env": ""}),
            "flat.zip": zipped({"SKILL.md": "flat", "inner.skill": packed}),
            "damaged.skill": packed[:-30],
            "escapes.skill": zipped({"SKILL.md": "", "../out": ""}),
            "dist/a.skill": packed,
            "a/SKILL.md": "a",
            "a/copy.skill": packed,
        }
    )
    assert held(found) == {
        "a/SKILL.md": ["copy.skill"],
        "dist/x.skill/SKILL.md": ["run.sh"],
        "flat.zip/SKILL.md": ["inner.skill"],
    }
    assert [file.path for file in found["dist/x.skill/SKILL.md"].inherited] == ["LICENSE"]


def test_a_bundle_past_the_limit_on_depth_is_refused(read):
    deep = "d/" * (limits.DEPTH - 1)
    files = {"a/SKILL.md": "", f"a/{deep}x": "", "b/SKILL.md": "", f"b/{deep}d/d/d/SKILL.md": ""}
    assert held(read(files)) == {"a/SKILL.md": [f"{deep}x"], "b/SKILL.md": "bundle_too_large"}


def test_a_path_of_any_depth_is_refused_in_words(layout):
    found, passed_over = in_memory(layout, {"SKILL.md": "", "scripts/" + "d/" * 50_000 + "x": ""})
    assert found["SKILL.md"].refusal[1] == "it nests folders more than 64 deep"
    assert "folders more than 64 deep: 1" in passed_over


def test_the_licence_over_a_linked_folder_joins_the_bundle(layout):
    files = {"LICENSE": "ours", "lib/COPYING": "theirs", "lib/src/x.py": "", "a/SKILL.md": ""}
    found, _ = in_memory(layout, files | {"a/scripts": (LINK, "../lib/src")})
    assert held(found) == {"a/SKILL.md": ["linked/lib/COPYING", "scripts/x.py"]}


def test_a_link_brings_in_another_skills_files_only_under_the_same_terms(layout):
    files = {"a/SKILL.md": "", "open/SKILL.md": "", "sold/SKILL.md": "---\nlicense: Sold\n---\n"}
    links = {"a/open": "../open", "a/sold": "../sold/bin", "a/.claude/skills/a": "../.."}
    files |= {"sold/bin/x.sh": ""} | {path: (LINK, target) for path, target in links.items()}
    bundle = in_memory(layout, files)[0]["a/SKILL.md"].files[1:]
    assert [(f.path, bool(f.sha256)) for f in bundle] == [("open/SKILL.md", True), ("sold", False)]


def test_loops_and_bombs_of_links_end(layout, monkeypatch):
    files = {f"n{level}/{n}": (LINK, f"../n{level + 1}") for level in range(30) for n in range(9)}
    files |= {"n30/x": "", "bomb/SKILL.md": "", "bomb/go": (LINK, "../n0")}
    files |= {"p/q": (LINK, "../q"), "q/p": (LINK, "../p"), "loop/SKILL.md": ""}
    found, _ = in_memory(layout, files | {"loop/p": (LINK, "../p")})
    assert held(found) == {"bomb/SKILL.md": "bundle_too_large", "loop/SKILL.md": ["p/q/p"]}

    monkeypatch.setattr(limits, "LINKED_FILES", 2)
    files = {"s/x": ""} | {f"{name}/SKILL.md": "" for name in "abc"}
    found, _ = in_memory(layout, files | {f"{name}/s": (LINK, "../s") for name in "abc"})
    assert list(held(found).values()) == [["s/x"], ["s/x"], "bundle_too_large"]


def test_an_archive_is_read_like_a_folder_and_names_its_skill(tmp_path):
    text = "---\ndescription: Tie a knot.\n---\nSteps."
    data = zipped({"SKILL.md": text, "cafXX.md": "", ".venv/bin/python": (LINK, "/bin/python")})
    (tmp_path / "knots.skill").write_bytes(data.replace(b"cafXX", os.fsencode("café")))
    skill = read_skills(tmp_path / "knots.skill")["SKILL.md"]
    assert (skill.name, [file.path for file in skill.files]) == ("knots", ["SKILL.md", "café.md"])


def test_a_file_with_something_private_inside_is_left_out(read):
    found = read(
        {
            "a/SKILL.md": "a",
            "a/backup.zip": zipped({"a/SKILL.md": "a", "a/.env": "KEY=1"}),
            "a/clone.skill": zipped({".git/config": ""}),
            "a/starter.zip": zipped({".env.example": "KEY="}),
            "a/damaged.tgz": "text",
            "a/.npmrc": "//registry.example/:_authToken=tulip-garden",
            "a/b/.npmrc": "//registry.example/:_authToken=${TOKEN}",
        }
    )
    assert held(found) == {"a/SKILL.md": ["b/.npmrc", "damaged.tgz", "starter.zip"]}


def test_what_is_said_over_the_target_of_a_link_restricts_the_skill(read, layout):
    said = {
        "README.md": "## License\n\nThese files may not be redistributed.",
        "package.json": '{"license": "UNLICENSED"}',
        "SKILL.md": "---\ndescription: Paid.\nlicense: Proprietary\n---\n",
        "plugin.json": '{"license": "MIT"}',
    }
    files = {}
    for name, text in said.items():
        files |= {f"of-{name}/{name}": text, f"of-{name}/guide.md": "guide"}
        link = (LINK, f"../of-{name}/guide.md")
        files |= {f"to-{name}/SKILL.md": "a", f"to-{name}/guide.md": link}
    found = read(files)

    def status(name):
        folder = found[f"to-{name}/SKILL.md"]
        load = blobs.Loader(layout, blobs.places(folder.files + folder.inherited))
        collected = evidence.collect(folder, "MIT", "community", None, load)
        return weigh(evidence.decode(collected), {}, Policy(copyleft=False)).status

    assert list(map(status, said)) == ["restricted", "restricted", "restricted", "allowed"]


def test_an_archive_with_a_private_file_at_any_depth_is_left_out(read):
    archives = {
        "a/nested.zip": zipped({"inner.zip": zipped({"app/.env": "A=1"})}),
        "a/renamed.dat": zipped({".npmrc": "_authToken=abc"}),
        "a/.netrc.gz": gzip.compress(b"machine a.example"),
        "a/sample.zip": zipped({"inner.zip": zipped({".env.example": "A="})}),
        "a/ports.csv.gz": gzip.compress(b"22,ssh"),
    }
    assert held(read(archives | {"a/SKILL.md": ""})) == {
        "a/SKILL.md": ["ports.csv.gz", "sample.zip"]
    }
