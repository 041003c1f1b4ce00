import dataclasses
import json

import pytest

from skillmill.core.errors import UsageError
from skillmill.core.resources import data_path
from skillmill.core.settings import CrawlOptions
from skillmill.sources.entries import Source
from skillmill.sources.records import RepositoryRow, SourceRow
from skillmill.sources.registry import load_sources
from skillmill.warehouse.tables import tables
from support import cli

GOOD = "sources:\n  - name: a\n    mechanism: folder\n    location: .\n"
API = "sources:\n  - name: a\n    mechanism: index_api\n    location: https://example.org/api\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the registry must be a mapping"),
        ("sources:\n", "line 1: sources must be a list"),
        ("sources:\n  - just-a-name\n", "line 2: a source must be a mapping"),
        (GOOD + "    tier: gold\n", "line 5: tier must be one of vendor, curated"),
        (GOOD + "    teir: vendor\n", "line 5: a source has no key teir (is it tier?)"),
        (GOOD + "    name: b\n", "line 5: name is given twice"),
        (GOOD + "  - name: b\n    mechanism: git\n", "line 5: a source needs location"),
        (GOOD + GOOD[9:], "line 5: two sources are called a"),
        (GOOD + "\ttier: vendor\n", "line 5: found character '\\t'"),
        (GOOD + "    ref: main\n", "line 5: ref is only for git and awesome_list"),
        (GOOD + "tiers:\n  acme/kit: mirror\n", "line 6: acme/kit must be one of"),
        (GOOD.replace("folder", "ftp"), "line 3: mechanism must be one of git,"),
        (GOOD.replace(" .", " gone"), "line 4: the folder gone does not exist"),
        (GOOD.replace(" .", " https://example.org"), "line 4: a folder's location is a path"),
        (GOOD.replace("name: a", "name: 2048"), "line 2: name must be text"),
        (API.replace("https://", ""), "line 4: location must be an http"),
        (API + "    items: 'a[['\n", "line 5: items must be a JMESPath expression"),
        (API + "    paging: {style: cursor}\n", "line 5: paging needs next"),
        (API + "    key: {env: not-a-name}\n", "line 5: env must be the name of an environment"),
        (API.replace("index_api", "sitemap") + "    pages: x\n", "line 5: pages needs a group"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "registry.yaml").write_text(text)
    with pytest.raises(UsageError) as error:
        load_sources([], str(tmp_path / "registry.yaml"))
    assert f"registry.yaml, {message}" in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_registry_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "r.yaml").write_text(GOOD.replace(": a", ": café"), encoding, newline="\r\n")
    expected = Source(name="café", mechanism="folder", location=str(tmp_path))
    assert load_sources([], str(tmp_path / "r.yaml")).sources == (expected,)


def test_a_registry_copied_from_a_web_page_reads_the_same(tmp_path):
    (tmp_path / "r.yaml").write_text(GOOD.replace(" ", "\xa0"), "utf-8")
    expected = Source(name="a", mechanism="folder", location=str(tmp_path))
    assert load_sources([], str(tmp_path / "r.yaml")).sources == (expected,)


def test_arguments_are_named_after_their_last_part(tmp_path):
    for name in ("one/skills", "two/skills", "kit"):
        (tmp_path / name).mkdir(parents=True)
    folders = [f"{tmp_path}/{name}" for name in ("one/skills", "two/skills", "kit/", "kit")]
    found = load_sources([*folders, "git@example.org:acme/tools.git"], None).sources
    assert [(source.name, source.mechanism, source.tier) for source in found] == [
        ("one/skills", "folder", "community"),
        ("two/skills", "folder", "community"),
        ("kit", "folder", "community"),
        ("tools", "git", "community"),
    ]


@pytest.mark.parametrize(
    ("sources", "registry", "message"),
    [
        ([], None, "--registry public"),
        (["no-such-folder"], None, "the folder no-such-folder does not exist"),
        ([""], None, "does not exist"),
        ([__file__], None, "is a file, not a folder"),
        (["ftp://example.org/a"], None, "is not a git URL"),
        (["https://github.com/acme/kit/archive/v1.zip"], None, "give https://github.com/acme/kit"),
        ([], "no-such.yaml", "cannot read the registry no-such.yaml"),
    ],
)
def test_bad_arguments_are_refused(sources, registry, message):
    with pytest.raises(UsageError, match=message):
        load_sources(sources, registry)


@pytest.mark.parametrize(
    "options", [{"max_repos": 0}, {"lock": "a", "only": "b"}, {"allow_hosts": "http://a"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        CrawlOptions(**options)


def test_sources_lists_the_public_registry():
    rows = json.loads(cli("sources", "--format", "json").out)
    assert len(rows) == 62
    disabled = {row["name"] for row in rows if row["status"] == "disabled" and row["detail"]}
    assert disabled == {"skillsmp-api", "claude-plugins-dev-api", "lobehub-agents"}


def test_sources_shows_no_credential(tmp_path):
    (tmp_path / "r.yaml").write_text(API.replace("example.org/api", "me:word@example.org/a?k=word"))
    status, out, _ = cli("sources", "--registry", tmp_path / "r.yaml", "--format", "json")
    assert (status, json.loads(out)[0]["location"]) == (0, "https://example.org/a")


def test_the_dataclasses_match_their_schemas():
    def fields(kind):
        return [field.name for field in dataclasses.fields(kind)]

    schema = json.loads(data_path("schemas", "registry.schema.json").read_text())
    assert {*schema["$defs"]["source"]["properties"], "origin", "parts"} == set(fields(Source))
    assert fields(SourceRow) == list(tables()["sources"].columns)
    assert fields(RepositoryRow) == list(tables()["repositories"].columns)
