"""Links to a branch or a folder within a repository."""

import pytest

from skillmill.core.errors import RunError, UsageError
from skillmill.sources.addresses import split_page
from sources.samples import catalog, entry, folders, texts
from sources.servers import commit

KIT = "https://github.com/acme/kit"


@pytest.fixture
def kit(github):
    """Return the commit of a branch."""
    github.publish("acme/kit", {"a/SKILL.md": "trunk"})
    files = {f"skills/{name}/SKILL.md": name for name in ("a", "ab", "c")} | {"LICENSE": ""}
    return commit(github.root / "acme/kit", files, branch="next/2")


@pytest.mark.parametrize(
    ("url", "repository", "page"),
    [
        (f"{KIT}/tree/v1/my%20skills/?tab=x#top", KIT, "v1/my skills"),
        (f"{KIT}/raw/refs/heads/dev/SKILL.md", KIT, "dev/SKILL.md"),
        (
            "https://u:p@example.org/g/sub/kit/-/tree/dev",
            "https://u:p@example.org/g/sub/kit",
            "dev",
        ),
        ("https://example.org/o/kit/src/branch/dev/a", "https://example.org/o/kit", "dev/a"),
        ("https://github.com/acme/tree", "https://github.com/acme/tree", ""),
    ],
)
def test_a_link_is_cut_after_its_repository(url, repository, page):
    assert split_page(url) == (repository, page)


def test_named_links_give_their_branch_and_folders_and_a_lock_replays_them(
    kit, crawl_of, layout, tmp_path
):
    a = entry("a", "git", f"{KIT}/tree/next/2/skills/a")
    c = entry("c", "git", f"{KIT}/blob/next/2/skills/c/SKILL.md")
    both = crawl_of(a, c)
    assert list(texts(layout, both).values()) == ["a", "c"]
    [found] = folders(layout, crawl_of(a).snapshots[0].parts).values()
    assert (found.path, [file.path for file in found.inherited]) == (
        "skills/a/SKILL.md",
        ["LICENSE"],
    )
    (tmp_path / "lock").write_text(both.lock)
    assert crawl_of(a, c, lock=str(tmp_path / "lock")).snapshots == both.snapshots
    with pytest.raises(UsageError, match="one ref"):
        crawl_of(a, entry("all", "git", KIT))


@pytest.mark.parametrize(("page", "cause"), [("gone/a", "no such"), ("trunk/b", "no folder b")])
def test_a_named_link_to_nothing_says_so(kit, crawl_of, page, cause):
    with pytest.raises(RunError, match=cause):
        crawl_of(entry("a", "git", f"{KIT}/tree/{page}"))


@pytest.mark.parametrize(
    ("pages", "found"),
    [
        (["/tree/next/2/skills/a", "/tree/next/2"], ["a", "ab", "c"]),
        (["/tree/next/2/skills/a", ""], ["trunk"]),
        (["/tree/gone/a"], ["trunk"]),
        (["/tree/{commit}/skills/a"], ["trunk"]),
    ],
)
def test_a_list_chooses_a_branch_only_if_all_its_links_do(
    kit, crawl_of, site, layout, pages, found
):
    links = (KIT + page.format(commit=kit) for page in pages)
    assert list(texts(layout, crawl_of(catalog(site, *links))).values()) == found
