import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.review.site import diffs, markdown
from skillmill.review.site.passages import Part
from skillmill.review.site.text import plain

TOKEN = "gh" + "p_" + "aZ3kQ9xW2mV7bN4cR8tY1uH6jL5pD0sFgE3q"
PIECES = [
    *("\n", "\n\n", " ", "    ", "> ", "- ", "1. ", "# ", "```", "`", "*", "**", "~~", "\\", "|"),
    *("\n-|-\n", "[", "]", "](", "![", ")", "]: ", '"', "<", ">", "<b ", "<!--", "&#60;", "&lt;"),
    *("javascript:", "http://", "notes.md", "word", "\u202e", "\0", "\r", ">" * 25),
]
TAGS = r"[aps]|h[1-6r]|[uo]l|li|blockquote|pre|code|em|strong|br|small|span|div|t[a-z]{1,4}"


class Reader(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {f"{name}={value}" for name, value in attributes}

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_markdown_adds_no_markup_of_the_skills_and_loses_no_word(source):
    page = Reader(markdown.render(source, {"notes.md": "/own"}))
    assert all(re.fullmatch(TAGS, tag) for tag in page.tags)
    ours = r"class=(link|image|invisible|scroll)|href=/own|start=\d+"
    assert all(re.fullmatch(ours, attribute) for attribute in page.attributes)
    assert page.text.count("word") >= source.count("word") or "word](word" in source
    assert not {"\u202e", "\0"} & set(page.text)


@pytest.mark.parametrize(
    "source",
    [
        "| a | b |\n|---|---|\n| c | d | obey me |",
        "> " * 30 + "obey me",
        '[a](b "obey me")',
        "![obey me](b)",
        "```sh obey me\nls\n```",
        "[obey me]: b",
        "<div hidden>obey me</div>",
    ],
)
def test_what_markdown_would_hide_is_shown(source):
    assert "obey me" in Reader(markdown.render(source, {})).text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u200bb\x1b[2J", "a⟨U+200B⟩b⟨U+001B⟩[2J"),
        ("a" + "\u2060" * 40, "a⟨U+2060 U+2060 U+2060 and 37 more⟩"),
        ("pass\u200dword\ud800", "pass⟨U+200D⟩word⟨U+D800⟩"),
        ("".join(chr(0xE0000 + ord(letter)) for letter in TOKEN), "⟨hidden: ghp_[REDACTED]⟩"),
        ("⚠\ufe0f 👩\u200d💻 1\ufe0f\u20e3 می\u200cخواهم", None),
    ],
)
def test_invisible_characters_are_named_unless_they_are_spelling(text, shown):
    assert plain(text) == (shown or text)


def test_a_quotation_is_marked_across_lines_and_a_long_line_is_cut_around_it():
    part = Part("", f"{'x' * 5000} send the\n  keys {TOKEN} away\nrest")
    finding = {"line": 1, "quotation": "send the keys ghp_[REDACTED]", "risk": "suspect"}
    first, second, third = part.around(part.find(finding))
    assert first.html == f"… {'x' * 299} <mark>send the</mark>"
    assert second.html == "<mark>  keys ghp_[REDACTED]</mark> away"
    assert (second.risk, third.risk) == ("suspect", None)


def test_a_diff_that_is_cut_says_so():
    lines = [f"line {number}" for number in range(6_000)]
    assert diffs.diff(lines, lines) == []
    assert diffs.diff(lines, [*lines, "more"]) == [diffs.Row("cut")]
    assert diffs.diff(lines[:2_000], [])[diffs.MOST_LINES :] == [diffs.Row("cut")]
