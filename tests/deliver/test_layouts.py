"""Marketplaces and well-known indexes, read by the crawler and by the `skills` installer."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from skillmill.core.installed import files_hash
from skillmill.core.settings import CrawlOptions
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from sources.samples import folders
from sources.servers import serving
from support import UNSHARE, cli, files_in, query

MARKETPLACE, INDEX = ".claude-plugin/marketplace.json", ".well-known/agent-skills/index.json"
# This runs where there is no network but loopback, on which it serves the export.
INSTALL = """
import functools, http.server, subprocess, sys, threading

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
http.server.ThreadingHTTPServer.request_queue_size = 128
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(["skills", "add", sys.argv[2], "--agent", "claude-code", "--yes"], check=True)
"""


@pytest.fixture
def export(history, tmp_path):
    def export(layout, *args, to="out"):
        options = "--to", tmp_path / to, "--warehouse", history.warehouse
        outcome = cli("export", "--as", layout, *options, *args)
        assert outcome.status == 0, outcome.err
        return tmp_path / to

    return export


@pytest.mark.parametrize(
    ("shape", "path"),
    [("claude-marketplace", f"acme/kit/raw/main/{MARKETPLACE}"), ("well-known", INDEX)],
)
def test_the_crawler_reads_back_the_latest_release(export, history, run, tmp_path, shape, path):
    export(shape, "--release", 1)
    files = files_in(export(shape))
    with serving(tmp_path / "site") as site:
        site.publish("acme/kit", files)
        for top in ("", "/acme/kit/raw/main"):
            site.routes |= {f"{top}/{name}": data for name, data in files.items()}
        source = {"name": "ours", "mechanism": "json_catalog", "location": f"{site.url}/{path}"}
        (tmp_path / "registry.yaml").write_text(yaml.safe_dump({"sources": [source]}))
        registry = load_sources([], str(tmp_path / "registry.yaml"))
        snapshots = crawl(run, registry, CrawlOptions(allow_hosts=site.host)).snapshots
    found = [skill for one in snapshots for skill in folders(run.layout, one.parts).values()]
    released = query(history.warehouse, "SELECT files_hash FROM skills ORDER BY ALL")
    assert sorted(files_hash(s.files) for s in found) == [row["files_hash"] for row in released]


@pytest.mark.parametrize(
    ("shape", "source"), [("claude-marketplace", None), ("well-known", "http://127.0.0.1:8000")]
)
def test_the_real_installer_installs_every_file(export, tmp_path, shape, source):
    can_run = all(map(shutil.which, ("skills", "unshare", "ip")))
    if not os.environ.get("CI") and not (can_run and os.system(f"{UNSHARE} true") == 0):
        pytest.skip("needs npm's `skills`, network namespaces and `ip`")
    chosen = "--where", "lower(name) <> 'twin'"
    out, expected = export(shape, *chosen), files_in(export("folders", *chosen, to="plain"))
    (project := tmp_path / "project").mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DISABLE_TELEMETRY": "1"}
    command = [*UNSHARE.split(), sys.executable, "-c", INSTALL, out, source or out]
    subprocess.run(command, cwd=project, env=environment, stdin=subprocess.DEVNULL, check=True)
    assert files_in(project / ".claude/skills") == expected


def test_a_plugin_gets_a_new_version_just_when_its_skill_changes(export):
    def versions(release):
        out = export("claude-marketplace", "edited", "long", "--release", release)
        manifests = sorted(out.glob("plugins/*/.claude-plugin/plugin.json"))
        return [json.loads(path.read_text())["version"] for path in manifests]

    assert [old == new for old, new in zip(versions(1), versions(2), strict=True)] == [False, True]


def test_what_people_add_to_an_index_stays_and_a_withdrawn_skill_does_not(export):
    path = export("claude-marketplace", "deleted", "long", "--release", 1) / MARKETPLACE
    market = json.loads(path.read_text())
    assert (market["name"], market["forceRemoveDeletedPlugins"]) == ("skillmill-out", True)
    own = {"name": "fresh", "source": {"source": "github", "repo": "acme/fresh"}}
    long = market["plugins"][1] | {"category": "reading"}
    edited = market | {"name": "acme", "plugins": [market["plugins"][0], long, own]}
    path.write_text(json.dumps(edited), "utf-8-sig")
    export("claude-marketplace", "deleted", "long", "fresh")
    market = json.loads(path.read_text())
    fresh = market["plugins"].pop(1)
    assert (market["name"], market["plugins"]) == ("acme", [own, long])
    assert fresh["name"].startswith("fresh-")


@pytest.mark.parametrize("text", ["{", "[]", '{"skills": [1]}', '{"skills": []}'])
def test_an_index_that_cannot_be_added_to_is_left_alone(history, tmp_path, text):
    (tmp_path / INDEX).parent.mkdir(parents=True)
    (tmp_path / INDEX).write_text(text)
    command = "export", "--as", "well-known", "--to", tmp_path, "--warehouse", history.warehouse
    status, _, err = cli(*command)
    assert (status, files_in(tmp_path)) == (2, {INDEX: text.encode()})
    assert "cannot add to" in err


def test_a_folder_has_one_layout(export, history):
    out = export("well-known", "long")
    command = "export", "--sync", "--to", out, "--warehouse", history.warehouse
    assert "was exported --as well-known" in cli(*command).err


def test_an_index_meets_the_limits_of_installers_and_warns_of_what_they_refuse(
    release, rewrite, tmp_path
):
    changes = {"name": "Café 技能", "description": "😀" * 2000, "spec_issues": ["syntax"]}
    rewrite("skills", lambda rows: [rows[0] | changes])
    err = cli("export", "--as", "well-known", "--to", tmp_path, "--warehouse", release).err
    [skill] = json.loads((tmp_path / INDEX).read_bytes())["skills"]
    assert (skill["name"], skill["url"], skill["description"]) == ("cafe", "cafe.zip", "😀" * 512)
    assert "cafe: a host or an installer may pass it over" in err
