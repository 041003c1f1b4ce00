import pytest

from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import CrawlOptions
from skillmill.engine import rows
from skillmill.engine.run import Run
from skillmill.sources import state, targets
from skillmill.sources.mechanisms.discovery import MECHANISMS
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl as crawl_registry
from skillmill.stages.dedup.aggregators import holdings
from skillmill.stages.dedup.steps import warn_of_aggregators
from skillmill.warehouse.layout import Layout
from sources.samples import catalog, entry, skill, statuses, texts
from support import write_skill


@pytest.fixture
def sources(github, site):
    for name in "abcd":
        github.publish(f"acme/{name}", {"SKILL.md": skill(name)})
    return [
        catalog(site, "ACME/a", "acme/b", "acme/c", name="vendor-list", tier="vendor"),
        catalog(site, "git@github.com:acme/A.git", "acme/d", "acme/b", name="other-list"),
        entry("own", "git", "https://github.com/Acme/A", tier="curated"),
    ]


def test_a_repository_is_fetched_once_and_its_listers_change_no_tier(crawl_of, sources, github):
    crawl = crawl_of(
        *sources, tiers={"https://github.com/acme/C": "aggregator", "acme/a": "vendor"}
    )
    assert [(row.repo, row.tier, row.sources) for row in crawl.repositories] == [
        ("Acme/A", "curated", ("other-list", "own", "vendor-list")),
        ("acme/b", "community", ("other-list", "vendor-list")),
        ("acme/c", "aggregator", ("vendor-list",)),
        ("acme/d", "community", ("other-list",)),
    ]
    assert [s.source for s in crawl.snapshots] == ["own", "other-list", "vendor-list", "other-list"]
    assert len(github.packs) == 2 * 4
    assert crawl_of(*sources[::-1], tiers={"acme/c": "aggregator"}) == crawl


def test_only_and_max_repos_narrow_a_crawl(crawl_of, sources, site):
    crawl = crawl_of(*sources, max_repos=1)
    assert (list(statuses(crawl)), site.requests) == (["Acme/A"], [])
    assert [row.status for row in crawl.sources] == ["skipped", "ok", "skipped"]
    assert list(statuses(crawl_of(*sources, max_repos=3))) == ["Acme/A", "acme/b", "acme/d"]
    crawl = crawl_of(*sources, only="vendor-list")
    assert [(row.repo, row.tier) for row in crawl.repositories][:2] == [
        ("Acme/A", "curated"),
        ("acme/b", "community"),
    ]
    with pytest.raises(UsageError, match="is it vendor-list"):
        crawl_of(*sources, only="vendorlist")


def test_a_disabled_repository_is_not_fetched_by_way_of_a_list(crawl_of, sources):
    sources[2]["disabled"] = "its owner asked"
    assert statuses(crawl_of(*sources, only="other-list"))["Acme/A"] == "disabled"


def test_an_argument_does_not_lift_a_known_mirror(run, registry_of, sources):
    registry = load_sources(
        ["https://github.com/acme/b"], registry_of(tiers={"acme/b": "aggregator"})
    )
    assert crawl_registry(run, registry, CrawlOptions()).snapshots[0].tier == "aggregator"


def test_two_things_of_one_name_are_kept_apart(crawl_of, sources, tmp_path):
    folder = entry("acme/d", "folder", write_skill(tmp_path / "d"))
    names = list(statuses(crawl_of(folder, sources[1])))
    assert names[2] == "acme/d"
    assert names[3].startswith("acme/d~")


def test_a_lock_replays_a_crawl_after_everything_has_moved(
    crawl_of, sources, github, site, tmp_path
):
    sources = [
        sources[2],
        catalog(site, "acme/b", "acme/gone"),
        entry("dir", "folder", write_skill(tmp_path / "dir")),
    ]
    crawl = crawl_of(*sources)
    (lock := tmp_path / "sources.lock").write_text(crawl.lock)
    for name in ("a", "b", "gone"):
        github.publish(f"acme/{name}", {"SKILL.md": "newer"})
    site.routes.clear()
    (github.root / "acme/b").rename(github.root / "acme/renamed")
    github.routes["/acme/b/info/refs"] = (301, {"Location": "/acme/renamed/info/refs"}, "")
    elsewhere = Run(layout=Layout(str(tmp_path / "elsewhere")))
    replay = crawl_of(*sources, lock=str(lock), run=elsewhere)
    assert replay == crawl
    assert texts(elsewhere.layout, replay)["acme/b:SKILL.md"] == skill("b")

    write_skill(tmp_path / "dir", body="edited")
    with pytest.raises(RunError, match="1 of 3 locked commits cannot be had: dir"):
        crawl_of(*sources, lock=str(lock), run=elsewhere)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_saved_on_windows_replays_the_same(crawl_of, tmp_path, encoding):
    source = entry("café", "folder", write_skill(tmp_path / "dir"))
    crawl = crawl_of(source)
    (lock := tmp_path / "sources.lock").write_text(crawl.lock, encoding, newline="\r\n")
    assert crawl_of(source, lock=str(lock)) == crawl


def test_a_mechanism_is_added_through_the_table_alone(crawl_of, sources, site, monkeypatch):
    class Names(Mechanism):
        keys = ("license",)

        def discover(self, web):
            names = web.get(web.source.location).content().decode().split()
            return map(targets.repository_in, names)

    monkeypatch.setitem(MECHANISMS, "names", Names())
    site.routes["/names.txt"] = "acme/a acme/d"
    source = entry("toy", "names", f"{site.url}/names.txt", license="MIT")
    crawl = crawl_of(source)
    assert statuses(crawl) == {"acme/a": "ok", "acme/d": "ok"}
    assert [(row.mechanism, row.repositories) for row in crawl.sources] == [("names", 2)]
    with pytest.raises(UsageError, match="ref is only for git and awesome_list"):
        crawl_of(source | {"ref": "main"})
    with pytest.raises(UsageError, match="location must be an http"):
        crawl_of(source | {"location": "names.txt"})


def test_a_lock_cannot_name_a_local_path(crawl_of, sources, github, tmp_path):
    text = crawl_of(sources[2]).lock.replace('"source": "own"', '"source": "stranger"')
    text = text.replace("https://github.com/Acme/A", str(github.root / "acme/a"))
    (lock := tmp_path / "sources.lock").write_text(text)
    with pytest.raises(UsageError, match="needs the source stranger"):
        crawl_of(sources[2], lock=str(lock))
    lock.write_text(text.replace("\n", "\n\n").replace('"kind": "git"', '"kind": git'))
    with pytest.raises(UsageError, match=r"sources\.lock, line 5: .* damaged"):
        crawl_of(sources[2], lock=str(lock))
    lock.write_text("[]")
    with pytest.raises(UsageError, match="not a lock file"):
        crawl_of(sources[2], lock=str(lock))


def test_a_crawl_fails_if_no_source_answers_even_with_a_last_good_fetch(crawl_of, sources, site):
    crawl_of(sources[1])
    site.routes["/other-list.json"] = 500
    with pytest.raises(RunError, match=r"no source answered: other-list: .* HTTP 500"):
        crawl_of(sources[1])


def test_an_aggregator_is_warned_of_but_not_a_fork_or_a_much_copied_original(run, capsys):
    held = {f"author{n}": [f"{n}-{k}" for k in range(8)] for n in range(6)}
    held["copier"] = [cluster for clusters in held.values() for cluster in clusters[:6]]
    held["original"] = [f"o-{k}" for k in range(30)]
    held["fork"] = [*held["original"], "new"]
    held |= {
        f"user{n}": [*held["original"][3 * n : 3 * n + 3], *(f"u{n}-{k}" for k in range(9))]
        for n in range(10)
    }
    table = rows.from_dicts(
        {"repo": repo, "tier": "community", "cluster_id": cluster}
        for repo, clusters in held.items()
        for cluster in clusters
    )
    warn_of_aggregators(run, holdings=holdings(table))
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.startswith("warning: copier looks like an aggregator: 36 of its 36 skills")
    state.save_ranked(run.layout, ["copier"])
    warn_of_aggregators(run, holdings=holdings(table))
    assert capsys.readouterr().err == ""
