"""Who made a release, and who made its skills."""

import json

import polars as pl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from skillmill import Settings, UsageError
from skillmill.core.card import card_of
from skillmill.core.resources import data_path
from skillmill.stages.emit import attribution, citation
from skillmill.stages.emit.card import render_card
from skillmill.warehouse import journal
from support import query

COMMIT = "c" * 40


def read(warehouse, release):
    folder = warehouse / "releases" / release
    names = "manifest.json", "README.md", "CITATION.cff"
    manifest, card, cff = ((folder / name).read_text("utf-8") for name in names)
    return json.loads(manifest), card, yaml.safe_load(cff)


def test_the_card_and_the_citation_are_the_publishers(republished):
    manifest, card, cff = read(republished, "0002")
    header = yaml.safe_load(card.split("---\n")[1])
    assert header["pretty_name"] == "Skills & tools, release 0002"
    assert header["language"] == ["en", "zh"]
    assert "Compiled by Given Exämple; Example Lab; Example, Inc.\n" in card
    assert "its address to <takedowns@example.org>." in card
    assert "  author = {Exämple, Given and {Example Lab} and {Example, Inc.}},\n" in card
    assert "  title = {{Skills \\& tools}},\n" in card
    assert (cff["type"], cff["title"], cff["version"]) == ("dataset", "Skills & tools", 2)
    assert cff["authors"] == [
        {"family-names": "Exämple", "given-names": "Given"},
        {"name": "Example Lab"},
        {"name": "Example, Inc."},
    ]
    assert cff["contact"][0]["email"] == "takedowns@example.org"
    assert manifest["departures"] == ["deny"]


def test_without_a_publisher_the_languages_are_the_skills(sample_warehouse):
    manifest, card, cff = read(sample_warehouse, "0001")
    spoken = query(sample_warehouse, "SELECT DISTINCT language FROM skills WHERE language <> 'und'")
    assert sorted(manifest["card"]["languages"]) == sorted(row["language"] for row in spoken)
    assert "to whoever published this release." in card
    assert cff["authors"] == [{"name": "anonymous"}]


def test_a_language_that_the_hub_would_refuse_stops_the_build():
    with pytest.raises(UsageError, match="ISO 639 codes such as en or zh, not 'english'"):
        Settings(languages=["en", "English"])


@settings(max_examples=8)
@given(
    text=st.lists(st.sampled_from(["```", "\n", "# ", "<b>", "{", "\\", "---", "a"])).map("".join)
)
def test_a_publishers_words_stay_text(sample_warehouse, text):
    def outline(words):
        said = card_of(Settings(title=words, authors=[words], citation=words, contact=words))
        manifest = read(sample_warehouse, "0001")[0] | {"card": said}
        assert yaml.safe_load(citation.render_cff(manifest))["title"] == said["title"]
        entry = citation.bibtex(manifest)
        assert entry.count("{") == entry.count("}")
        tokens = MarkdownIt().parse(render_card(manifest, [], {}, {}, {}).split("\n---\n", 1)[1])
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    assert outline(f"x{text}") == outline("x")


def test_every_released_skill_is_credited_and_no_other(sample_warehouse):
    credits = query(sample_warehouse, data_path("warehouse/queries/attribution.sql").read_text())
    parts = (sample_warehouse / "releases/0001/attribution").iterdir()
    blocks = [block for part in parts for block in part.read_text("utf-8").split("\n\n")[1:]]
    lines = [(line, block) for block in blocks for line in block.splitlines()]
    listed = {line.split()[0]: block for line, block in lines if line.startswith("  ")}
    released = [row["skill_id"] for row in query(sample_warehouse, "SELECT skill_id FROM skills")]
    assert sorted(listed) == sorted(row["skill_id"] for row in credits) == sorted(released)
    assert {bool(row["copyrights"]) for row in credits} == {True, False}
    for row in credits:
        block = listed[row["skill_id"]]
        assert block.startswith(f"From {row['repo']}, under {row['license']}\n")
        assert all(line in block for line in row["copyrights"] or ["No copyright line"])


@pytest.mark.parametrize(
    ("url", "commit", "page"),
    [
        ("https://github.com/o/r", COMMIT, "https://github.com/o/r/blob/{}"),
        ("ssh://git@github.com/o/r.git", COMMIT, "https://github.com/o/r/blob/{}"),
        ("https://gitlab.com/o/g/r.git", COMMIT, "https://gitlab.com/o/g/r/-/blob/{}"),
        ("https://codeberg.org/o/r", COMMIT, "https://codeberg.org/o/r/src/commit/{}"),
        ("https://git.example/o/r.git", COMMIT, "https://git.example/o/r.git"),
        (
            "https://gitlab.com/o/r/-/archive/r.zip",
            "d" * 64,
            "https://gitlab.com/o/r/-/archive/r.zip",
        ),
        (None, COMMIT, None),
    ],
)
def test_a_skill_links_to_its_source(layout, url, commit, page):
    journal.write(layout, journal.Journal((), [], [{"repo": "r", "url": url}], "", "", "", {}, []))
    skills = pl.DataFrame({"repo": ["r"], "commit": [commit], "path": ["c# é/SKILL.md"]})
    expected = page and page.format(f"{commit}/c%23%20%C3%A9/SKILL.md")
    assert attribution.upstream_urls(layout, skills).to_list() == [expected]
