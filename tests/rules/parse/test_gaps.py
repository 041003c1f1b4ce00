import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core.records import File, Folder
from skillmill.rules.parse.gaps import missing_files
from skillmill.rules.parse.skill import parse_skill

HELD = ("SKILL.md", "scripts/tie.py", "references/deep/café.md", "rules/one.md")


def missing(body, *more):
    text = f"---\nname: knots\ndescription: Tie a knot.\n---\n{body}".encode()
    files = (*(File(path, "0", 0, 0o100644) for path in HELD), *more)
    return missing_files(parse_skill(Folder("knots/SKILL.md", files), "ropes", lambda _: text))


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("See [the list](../../references/done.md#top).", "../../references/done.md"),
        ("See [it](<sea knots.md>) or [it](sea%20knots.md 'x').", "sea knots.md"),
        ("See [it][1].\n\n[1]: ./guide.pdf", "guide.pdf"),
        ("![A bowline](img/bowline.png)", "img/bowline.png"),
        ("Read **references/hitches.md**.", "references/hitches.md"),
        ("Read `../shared/SKILL.md` first.", "../shared/SKILL.md"),
        ("详见`rules/two.md`。", "rules/two.md"),
        ("```sh\npython scripts/untie.py src/rope.py\n```", "scripts/untie.py"),
        ('```sh\n"${CLAUDE_SKILL_DIR}/pull.sh"\n```', "pull.sh"),
    ],
)
def test_a_reference_to_a_file_that_is_not_held_is_named(body, path):
    assert missing(body) == [path]


@pytest.mark.parametrize(
    "body",
    [
        "Run `./scripts/tie.py`, `{baseDir}/knots/scripts/tie.py` and [it](../knots/rules/one.md).",
        "See [it](deep/cafe\u0301.md) and the folder [rules](rules/).",
        "See [it](https://example.org/references/a.md), [it](#top), [it](/docs/a.md).",
        "See [it](example.org/a.html) or [write](mailto:a@example.org).",
        "Edit `src/index.ts`, `~/scripts/a.sh` and `package.json`.",
        "Read `references/<topic>.md`, `references/*.md` or `references/your-file.md`.",
        "Keep it in a file, e.g. `references/schema.md`.",
        "Save the result to `assets/report.html`.",
        "### Deploy script (scripts/deploy.sh)",
        "```js\nload('assets/coin.png')\n```",
        "Write links as `[text](other.md)`.",
        "````markdown\n```\n[a](b.md)\n```\nSee references/b.md\n````",
        "```\nlint rules/broken.md\n```",
    ],
)
def test_held_files_examples_and_the_users_own_paths_are_not(body):
    assert missing(body) == []


def test_a_file_without_bytes_is_named_once_for_all_below_it():
    submodule = File("lib", None, 0, 0o160000, "a submodule")
    assert missing("Run [it](lib/run.sh).", submodule) == ["lib"]


@given(st.lists(st.sampled_from([*"[]()<>`\n /.:%", "```", "references/", "a.md", "../"])))
def test_whatever_the_text_only_relative_paths_are_named(pieces):
    assert not any(path.startswith("/") or "\n" in path for path in missing("".join(pieces)))
