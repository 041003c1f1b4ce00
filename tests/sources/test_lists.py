import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.sources import addresses, targets
from skillmill.sources.mechanisms import lists
from skillmill.sources.targets import Target
from sources.samples import entry, skill, statuses


def found(markdown):
    finds = lists.repositories(markdown, "https://github.com/me/list/blob/HEAD/README.md")
    return {find.repo for find in finds if isinstance(find, Target)}


@pytest.mark.parametrize(
    "markdown",
    [
        "[a](https://github.com/acme/kit.js)",
        "[a](http://www.GitHub.com/Acme/Kit.js.git/)",
        "[a](https://github.com/acme/kit.js#readme) [b](https://github.com/acme/kit.js?tab=x)",
        "[a](https://github.com/acme/kit.js/tree/feature/x/skills/a)",
        "[a](https://github.com/acme/kit.js/blob/main/a/SKILL.md 'title')",
        "[a](https://github.com/acme/kit.js/raw/main/SKILL.md)",
        "<https://raw.githubusercontent.com/acme/kit.js/refs/heads/main/SKILL.md>",
        "[a](git@github.com:acme/kit.js.git)",
        "[a](//github.com/acme/kit.js)",
        "[a](/acme/kit.js)",
        "[a](../../../../acme/kit.js)",
        "[a][ref]\n\n[ref]: https://github.com/acme/kit.js",
        "| a | b |\n|-|-|\n| [a](https://github.com/acme/kit.js) | x |",
        "[![stars](https://github.com/other/badge/raw/main/b.svg)](https://github.com/acme/kit.js)",
        "<details>\n<a class='x' href='https://github.com/acme/kit.js'>a</a>\n</details>",
        "See https://github.com/acme/kit.js.",
        "见github.com/acme/kit.js。",
        "`git@github.com:acme/kit.js.git`",
    ],
)
def test_every_form_of_link_names_the_repository(markdown):
    assert found(markdown) == {"acme/kit.js"}


@pytest.mark.parametrize(
    "markdown",
    [
        "[a](https://github.com/acme)",
        "[a](https://github.com/sponsors/acme) [b](https://github.com/topics/skills)",
        "[a](https://github.com/user-attachments/assets/1)",
        "[a](https://gist.github.com/acme/0123)",
        "[a](https://github.com/acme/kit/issues/3) [b](https://github.com/acme/kit/releases)",
        "[a](https://github.com.example.org/acme/kit) [b](https://github.com@example.org/a/b)",
        "![a](https://github.com/acme/kit/raw/main/logo.png)",
        "<img src='https://github.com/acme/kit/raw/main/logo.png'>",
        "<!-- [a](https://github.com/acme/kit) -->",
        "```\ngit clone https://github.com/you/your-skill\n```",
    ],
)
def test_other_links_name_none(markdown):
    assert found(markdown) == set()


def test_relative_links_and_other_forges():
    markdown = (
        "[a](./demo/) [b](https://gitlab.com/g/sub/kit/-/tree/main) https://example.org/x.git"
    )
    assert found(markdown) == {"me/list", "gitlab.com/g/sub/kit", "example.org/x"}


@given(
    st.lists(st.sampled_from(["https://", "github.com", "git@", ".git", "\ud800", *"/:@[]%.a \\"]))
)
def test_no_address_crashes_or_keeps_a_credential(pieces):
    target = targets.repository_in("".join(pieces))
    assert target is None or (target.key and "@" not in addresses.origin(target.url))


def test_a_list_is_read_from_its_default_branch_and_scanned_itself(crawl_of, github):
    readme = "[a](./own/) [b](https://github.com/Acme/Kit) [c](https://example.org/acme/kit)"
    github.publish(
        "me/list",
        {
            "docs/list.md": readme,
            "Readme.md": (0o120000, "docs/list.md"),
            "own/SKILL.md": skill("own"),
        },
    )
    github.publish("acme/kit", {"SKILL.md": skill("kit")})
    source = entry("list", "awesome_list", "https://github.com/me/list", tier="curated")
    crawl = crawl_of(source)
    assert [(row.repo, row.tier, row.skills) for row in crawl.repositories] == [
        ("acme/kit", "community", 1),
        ("me/list", "curated", 1),
    ]
    assert (
        crawl.sources[0].detail == "passed over links that lead to no repository: 1 (example.org)"
    )
    github.packs.clear()
    assert crawl_of(source) == crawl
    assert github.packs == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_may_be_a_markdown_file_here_or_on_the_web(
    crawl_of, github, site, tmp_path, encoding
):
    github.publish("acme/kit", {"SKILL.md": skill("kit")})
    site.routes["/list.md"] = "[a](https://github.com/acme/kit)".encode(encoding)
    (tmp_path / "list.md").write_text("- https://github.com/acme/kit", encoding)
    crawl = crawl_of(
        entry("web", "awesome_list", f"{site.url}/list.md"),
        entry("here", "awesome_list", "list.md"),
    )
    assert statuses(crawl) == {"acme/kit": "ok"}
    assert crawl.repositories[0].sources == ("here", "web")
