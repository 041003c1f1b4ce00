import codecs
import pickle

import pytest

from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import MAX_FILE_BYTES, parse_document

BODY = "# Knots\n\n1. Make a loop.\n\n---\n\n2. Pull it tight."
HEAD = "name: knots\ndescription: Tie a knot.\n"


def parse(text, path="skills/knots/SKILL.md"):
    return parse_document(text.encode() if isinstance(text, str) else text, path, "owner/ropes")


def with_fields(fields):
    return parse(f"---\n{fields}\n---\n\n{BODY}\n")


def test_a_plain_skill_needs_no_repair_and_conforms():
    document = with_fields(HEAD + "license: MIT\nmetadata:\n  version: 1.10")
    assert document.front_matter == {
        "name": "knots",
        "description": "Tie a knot.",
        "license": "MIT",
        "metadata": {"version": "1.10"},
    }
    assert (document.body, document.repairs, document.spec_issues) == (BODY, (), ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    description = "Faça um nó – a instrução é “fácil”."
    text = f"---\nname: knots\ndescription: {description}\n---\n{BODY}\n"
    document = parse(text.replace("\n", newline).encode(encoding))
    assert (document.description, document.body) == (description, BODY)


@pytest.mark.parametrize(
    ("encoding", "repairs"),
    [
        ("utf-8-sig", ("byte_order_mark",)),
        ("utf-16", ("byte_order_mark", "encoding")),
        ("cp1252", ("encoding",)),
    ],
)
def test_repairs_say_how_a_file_was_saved(encoding, repairs):
    document = parse(f"---\n{HEAD}---\nIt’s tied.".encode(encoding))
    assert (document.body, document.repairs) == ("It’s tied.", repairs)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Завяжите узел", "cp1251"),
        ("結び目を作る", "shift_jis"),
        ("매듭을 묶다", "euc_kr"),
        ("在绳子的末端打一个结，然后拉紧。", "gbk"),
        ("Zawiąż węzeł na małej linie", "cp1250"),
    ],
)
def test_other_code_pages_are_refused_rather_than_garbled(text, encoding):
    with pytest.raises(Rejection, match="is not UTF-8"):
        parse(f"---\nname: knots\ndescription: {text}\n---\n{BODY * 9}".encode(encoding))


@pytest.mark.parametrize(
    "written",
    [
        "Use when: a rope must hold",
        "Ties these knots:",
        "**Bowline** and others",
        "*Quick* knots",
        "`knot` explains knots",
        "!important read this first",
        "% of strength lost to a knot",
        ">5 knots for climbers",
        "- a list of one",
        "{knot} is replaced",
        "{{knot}}",
        "[knots]",
        "[Beta] [new] knots",
        '"Bend" or "hitch"',
        '"Bend" means: two ropes',
        "#1 guide to knots",
        "Count the # of turns",
        "Post in #knots: weekly",
        "2048",
        "yes",
    ],
)
def test_a_description_is_the_words_that_were_written(written):
    document = with_fields(f"name: knots\ndescription: {written}\nlicense: MIT")
    assert (document.description, document.license_field) == (written, "MIT")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"Say "bowline" to start"', 'Say "bowline" to start'),
        ('"当用户说"打结"时"', '当用户说"打结"时'),
        ("'Don't cut the rope'", "Don't cut the rope"),
        ("'Sailors' knots'", "Sailors' knots"),
        ('"Never closed', "Never closed"),
        (r'"Reads C:\Users\new\ties"', r"Reads C:\Users\new\ties"),
        (r'"A knot \ud83e\udea2"', "A knot 🪢"),
        (r'"No \0NUL or \ud83e half"', r"No \0NUL or \ud83e half"),
        (r'"No \0NUL"', "No NUL"),
        ("Use when: sailing  # shorten this", "Use when: sailing"),
        ("Tie a knot.\n  Use when: sailing", "Tie a knot. Use when: sailing"),
        ("\n  Tie a knot.\n  Use when: sailing", "Tie a knot. Use when: sailing"),
        ("\n  Use when: sailing", "Use when: sailing"),
        ("Tie a knot.\nUse when: sailing", "Tie a knot. Use when: sailing"),
        ("Tie a\nknot for these uses: sailing", "Tie a knot for these uses: sailing"),
        ("Use when: sailing\nLast updated: May", "Use when: sailing"),
        ("> Tie a knot", "Tie a knot"),
        (">\nTie a\nknot", "Tie a knot"),
        ("|\n  Above\n  ---\n  # Below", "Above\n---\n# Below"),
        ("\n  - Tie\n  - Untie", "Tie\nUntie"),
        ("Tie a \x1bknot\u2028now", "Tie a knot now"),
    ],
)
def test_a_description_is_what_its_author_meant(written, meant):
    document = with_fields(f"name: knots\ndescription: {written}\nlicense: MIT")
    assert (document.description, document.license_field) == (meant, "MIT")


@pytest.mark.parametrize(
    "fields",
    [
        "name:knots\ndescription:Tie a knot.",
        "name：knots\ndescription：Tie a knot.",
        "name:\xa0knots\ndescription:\xa0Tie a knot.",
        "  name: knots\n  description: Tie a knot.",
        "name: knots\n  description: Tie a knot.",
        '{"name": "knots", "description": "Tie a knot."}',
        HEAD + "argument-hint: [rope] [load]",
        HEAD + "globs: **/*.md",
        HEAD + "version: !!str 1.10",
        HEAD + "globs: !*.min.js",
    ],
)
def test_slips_of_layout_are_read(fields):
    document = with_fields(fields)
    assert (document.front_matter["name"], document.description) == ("knots", "Tie a knot.")


@pytest.mark.parametrize(
    ("fields", "tag"),
    [
        ("name: knots\ndescription: !include about.md", "!include"),
        ('name: knots\ndescription: !t "Tie a knot."', "!t"),
        ("name: knots\ndescription: !!binary VGllIGEga25vdC4=", "!!binary"),
        (HEAD + "license: !Ref MIT", "!Ref"),
        (HEAD + "run: !!python/name:os.getcwd", "!!python/name:os.getcwd"),
        (HEAD + "hint: a: b\nmetadata: !custom {a: 1}", "!custom"),
        (HEAD + "metadata:\n  keys:\n    - !secret one", "!secret"),
    ],
)
def test_an_unknown_tag_is_refused_by_name(fields, tag):
    with pytest.raises(Rejection, match=f"tag {tag} is not known") as refused:
        with_fields(fields)
    assert refused.value.reason == "unknown_tag"


def test_a_repair_keeps_the_structure_around_it():
    document = with_fields(
        HEAD + "base: &base {unit: m}\n"
        "arguments:\n- name: load\n  help: In kg (default: 80)\n  <<: *base\n- name: rope\n"
        'metadata: {\n"emoji": "\\ud83e\\udea2",\n}\nrope:\n  <<: *base\n  length: 30'
    )
    load = {"name": "load", "help": "In kg (default: 80)", "unit": "m"}
    assert document.front_matter["arguments"] == [load, {"name": "rope"}]
    assert document.front_matter["metadata"] == {"emoji": "🪢"}
    assert document.front_matter["rope"] == {"unit": "m", "length": "30"}
    assert document.repairs == ("invalid_yaml",)


@pytest.mark.parametrize(
    ("text", "body", "repair"),
    [
        (f"<!-- generated -->\n---\n{HEAD}---\nTie.", "<!-- generated -->\n\nTie.", "leading_text"),
        (f"````skill\n---\n{HEAD}---\nTie.\n````\n", "Tie.", "leading_text"),
        (f"----\n{HEAD}-----\nTie.", "Tie.", "fence"),
        (f"---\n{HEAD}---# Tie\n\n---\nMore", "# Tie\n\n---\nMore", "fence"),
        (f"---\n{HEAD} ---\nTie.", "Tie.", "fence"),
        (f" \n---\n{HEAD}---", "", "leading_blanks"),
    ],
)
def test_odd_fences(text, body, repair):
    document = parse(text)
    assert (document.description, document.body) == ("Tie a knot.", body)
    assert document.repairs == (repair,)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n\n", "empty_file"),
        (codecs.BOM_UTF8, "empty_file"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary_file"),
        (codecs.BOM_UTF16_LE + b"-\0-", "binary_file"),
        (f"---\n{HEAD}---\n{BODY}".encode("utf-16-le"), "binary_file"),
        ("404: Not Found", "error_page"),
        ("<!DOCTYPE html>\n<html></html>", "error_page"),
        ("../other/SKILL.md\n", "symlink_stub"),
        ('+++\nname = "knots"\n+++\n', "no_front_matter"),
        (f"# Guide\n\n```yaml\n---\n{HEAD}---\n```", "no_front_matter"),
        (f"Start a skill like this:\n\n---\n{HEAD}---\n", "no_front_matter"),
        ("---", "unclosed_front_matter"),
        (f"---\n{HEAD}\n{BODY}", "unclosed_front_matter"),
        (f"---\n{HEAD}tags:\n  - rope\n\n{BODY}", "unclosed_front_matter"),
        (f"---\n{HEAD}\nMake a loop.\n\n---\nPull.", "unclosed_front_matter"),
        ("---\n- name\n- description\n---\n", "invalid_yaml"),
        (f"---\n<<<<<<< HEAD\n{HEAD}=======\n{HEAD}>>>>>>> main\n---\n", "invalid_yaml"),
        ("---\n---\nTie.", "missing_description"),
        ("---\ndescription: null\n---\n", "missing_description"),
        ("---\ndescription: >\nname: knots\n---\n", "missing_description"),
        ("---\ndescription: # to do\n---\n", "missing_description"),
        ("---\nmetadata:\n  description: Not the skill's\n---\n", "missing_description"),
        (f"---\n{HEAD}a: {'[' * 100_000}\n---\n", "yaml_too_deep"),
        (f"---\n{HEAD}a:\n  {'- ' * 50_000}x\n---\n", "yaml_too_deep"),
        (f"---\n{HEAD}a: b: c\nd:\n  {'- ' * 50_000}@\n---\n", "yaml_too_deep"),
        (f"---\n{HEAD}a: &a {'x' * 9999}\nb: [{'*a,' * 999}]\n---\n", "alias_expansion"),
        (f"---\n{HEAD}a: {'x' * 200_000}\n---\n", "front_matter_too_large"),
        (f"---\n{HEAD}---\n{'x' * MAX_FILE_BYTES}", "file_too_large"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_rejections(text, reason):
    with pytest.raises(Rejection) as caught:
        parse(text)
    assert pickle.loads(pickle.dumps(caught.value)).reason == reason


def test_aliases_cannot_nest_past_the_limit():
    chain = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
    with pytest.raises(Rejection, match="nested more than 32"):
        with_fields(f"{HEAD}a0: &a0 x\n{chain}")


def test_a_missing_name_is_the_folder_or_else_the_repository():
    text = "---\nname:\ndescription: Tie a knot.\n---\n"
    assert [parse(text).name, parse(text, "SKILL.md").name] == ["knots", "ropes"]


@pytest.mark.parametrize(
    ("fields", "stated"),
    [
        ("", None),
        ("license: ~", None),
        ("Licence: MIT", "MIT"),
        ("metadata:\n  license: GPL-3.0", "GPL-3.0"),
        ("license: [MIT, Apache-2.0 OR ISC]", "MIT AND (Apache-2.0 OR ISC)"),
        ("license: {type: MIT, url: 'https://example.com'}", "MIT"),
        ("license: {code: MIT, text: CC-BY-NC-4.0}", "MIT AND CC-BY-NC-4.0"),
    ],
)
def test_license_field(fields, stated):
    assert with_fields(HEAD + fields).license_field == stated


@pytest.mark.parametrize(
    "written",
    [
        "Read, Bash(git add, git log:*)",
        "Read Bash(git add, git log:*)",
        '["Read", "Bash(git add, git log:*)"]',
        "[Read, Bash(git add, git log:*)]",
    ],
)
def test_every_form_of_allowed_tools_gives_one_list(written):
    document = with_fields(f"{HEAD}allowed-tools: {written}")
    assert document.allowed_tools == ("Read", "Bash(git add, git log:*)")


@pytest.mark.parametrize(
    "fields", ["tags: [rope, c#, rope]", 'tags: "#rope #c#"', "metadata:\n  tags: rope，c#"]
)
def test_every_form_of_tags_gives_one_list(fields):
    assert with_fields(HEAD + fields).tags == ("rope", "c#")


@pytest.mark.parametrize(
    ("fields", "issues"),
    [
        ("name: Knots\ndescription: d", ("name_format", "name_not_folder")),
        ("name: a--b\ndescription: d", ("name_format", "name_not_folder")),
        (f"name: {'a' * 65}\ndescription: d", ("name_too_long", "name_not_folder")),
        (f"name: knots\ndescription: {'结' * 1024}", ()),
        (f"name: knots\ndescription: {'结' * 1025}", ("description_too_long",)),
        (HEAD + f"compatibility: {'a' * 501}", ("compatibility_too_long",)),
        (HEAD + "metadata: {a: [b]}", ("field_type",)),
        (HEAD + "version: 1", ("unknown_field",)),
        ("description: Use when: sailing", ("syntax", "name_missing")),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_spec_issues(fields, issues):
    assert with_fields(fields).spec_issues == issues
