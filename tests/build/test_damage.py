"""Whatever happens to a file of a warehouse, the next build heals it or names it.

The kinds of file are found in a real warehouse, so a new kind is tested from the start. By default
it takes a sample. With DAMAGE_ROUNDS=N, each kind is damaged N times in each way, for each change.
"""

import contextlib
import hashlib
import itertools
import os
import random
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

import skillmill
from llm_server import LLMServer
from skillmill.build import driver, healing
from skillmill.engine import tasks
from skillmill.stages.pipeline import stages
from skillmill.warehouse.database import view_names
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.releases import find_release
from sources.servers import Site, serving
from support import MIT, cli, contents, prose, write_skill

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "0"))


def flip(file, chance):
    data = bytearray(file.read_bytes() or b"\0")
    data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    file.write_bytes(data)


def cut(file, chance):
    os.truncate(file, chance.randrange(file.stat().st_size or 1))


def empty(file, _):
    file.write_bytes(b"")


def delete(file, _):
    file.unlink()


DAMAGES = (flip, cut, empty, delete)


@dataclass
class World:
    """A built warehouse, and the sources and LLM that it was built from."""

    top: Path
    site: Site
    llm: LLMServer
    rows: dict = field(default_factory=dict)

    @property
    def warehouse(self):
        return self.top / "w"

    def build(self, *flags):
        where = ("--registry", self.top / "registry.yaml", "--warehouse", self.warehouse)
        return cli("build", *where, "--llm-url", self.llm.url, "--workers", 1, *flags)

    def publish(self, *names):
        files = {"LICENSE": MIT} | {
            f"{name}/SKILL.md": (write_skill(self.top / "drafts" / name) / "SKILL.md").read_text()
            for name in names
        }
        shutil.rmtree(self.site.root / "acme/skills", ignore_errors=True)
        self.site.publish("acme/skills", files)

    def restore(self):
        shutil.rmtree(self.warehouse)
        shutil.copytree(self.top / "pristine", self.warehouse)

    def kinds(self):
        """Group the files by their paths, less numbers and digests."""
        found = defaultdict(list)
        for file in sorted(filter(os.path.isfile, (self.top / "pristine").rglob("*"))):
            name = file.relative_to(self.top / "pristine").as_posix()
            found[re.sub(r"\b([0-9a-f]{2}|[0-9a-f]{16,}|\d+)\b", "*", name)].append(name)
        return found


def nothing(world):
    return ()


def a_setting(world):
    """Every cache is read, and the blobs of released skills."""
    return "--min-body", 301


def a_commit(world):
    """The files that did not change come from the blobs, and not from the host."""
    world.publish("cloned", "added")
    return ()


def lost_results(world):
    """Every blob is read, and the LLM's replies."""
    for cache in (world.warehouse / "private/cache").iterdir():
        if cache.name not in ("llm", "licenses"):
            shutil.rmtree(cache)
    return "--min-body", 302


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("damage")
    write_skill(top / "mine/kept", license="MIT", files={"notes.md": prose("notes")})
    write_skill(top / "mine/copy", name="kept", body=prose("kept") + "Then stop.\n")
    with serving(top / "site") as site, LLMServer() as llm:
        world = World(top, site, llm)
        listing = "- https://github.com/acme/skills\n"
        site.routes["/list.md"] = lambda request: (
            304 if request.headers.get("if-none-match") else (200, {"ETag": '"1"'}, listing)
        )
        sources = [
            {"name": "mine", "mechanism": "folder", "location": str(top / "mine")},
            {"name": "list", "mechanism": "awesome_list", "location": f"{site.url}/list.md"},
        ]
        sources = [source | {"tier": "community"} for source in sources]
        registry = {"sources": sources, "github_mirror": site.url}
        (top / "registry.yaml").write_text(yaml.safe_dump(registry))
        world.publish("cloned")
        first = world.build()
        assert re.search(r"released +2\n", first.out), first
        # Copied during a build, so that it also has what a killed one leaves.
        with skillmill.start_build(top / "mine", warehouse=world.warehouse):
            shutil.copytree(world.warehouse, top / "pristine")
        yield world


@pytest.fixture
def world(built):
    built.publish("cloned")
    built.restore()
    return built


@pytest.fixture
def without_beam(monkeypatch):
    """Run the same steps in line. Making and starting pipelines is most of a tiny build."""

    def execute(run, _):
        held = []
        for steps in stages(run.settings).values():
            held = tasks.carry_out(run, tasks.plan(steps, run.partitions), held)

    monkeypatch.setattr(driver, "execute", execute)


def assert_healed(world, change, clean, damages):
    """Damage files, given as {name: damage}, and build."""
    world.restore()
    flags, done = change(world), {}
    for name, (damage, chance) in damages.items():
        if (file := world.warehouse / name).exists():
            damage(file, chance)
            done[name] = damage.__name__
    status, _, err = world.build(*flags)
    if status:
        # Only the marker says whose folder this is, so no build may write it unasked.
        (line,) = (line for line in err.splitlines() if line.startswith("skillmill: "))
        assert "skillmill.json" in done, (done, line)
        assert re.search(r"skillmill\.json.*(write|restore)|write.*skillmill\.json", line), line
    else:
        assert contents(world.warehouse) == clean, done
        assert cli("verify", "--warehouse", world.warehouse).status == 0, done


def clean_rows(world, change):
    """Build with no damage. Of the changes, only a commit changes a row."""
    if (key := change is a_commit) not in world.rows:
        world.restore()
        assert world.build(*change(world)).status == 0
        world.rows[key] = contents(world.warehouse)
    return world.rows[key]


def chances(kinds, *labels):
    """Yield a seeded choice of file and damage: for each kind, damage and round."""
    for number, kind, damage in itertools.product(range(ROUNDS or 1), kinds, DAMAGES):
        chance = random.Random(f"{number} {kind} {damage.__name__} {labels}")
        yield chance.choice(kinds[kind]), damage, chance


def is_released(name):
    return name.startswith(("releases/", "private/builds/")) and not name.endswith("build.json")


def reading_change(name):
    """The change that makes a build read this file."""
    if name.startswith(("private/blobs", "private/packs", "private/cache/llm")):
        return lost_results
    if name.startswith("private/fetched/repositories"):
        return a_commit
    return a_setting if name.startswith("private/cache") else nothing


@pytest.mark.parametrize("change", [nothing, a_setting, lost_results, a_commit])
def test_each_kind_of_file_in_turn(world, change, without_beam):
    clean, cases = clean_rows(world, change), list(chances(world.kinds(), change.__name__))
    if not ROUNDS:
        # One damage to a kind. A release's files are healed alike, so the next test has the rest.
        cases = [cases[start + start // 4 % 4] for start in range(0, len(cases), 4)]
        cases = [
            case
            for case in cases
            if reading_change(case[0]) is change
            and (not is_released(case[0]) or re.search("manifest|data/skills", case[0]))
        ]
    for name, damage, chance in cases:
        assert_healed(world, change, clean, {name: (damage, chance)})


@pytest.mark.parametrize("change", [a_commit, lost_results] if ROUNDS else [a_commit])
def test_many_files_at_once(world, change):
    names = [name for kind in world.kinds().values() for name in kind]
    spared = ("skillmill.json", *(() if ROUNDS else ("private/cache/licenses",)))
    clean = clean_rows(world, change)
    for number in range(5 * ROUNDS or 1):
        chance = random.Random(f"{number} {change.__name__}")
        chosen = [name for name in names if not name.startswith(spared) and chance.random() < 0.5]
        assert_healed(world, change, clean, {n: (chance.choice(DAMAGES), chance) for n in chosen})


@contextlib.contextmanager
def damaged(file, damage, chance):
    data = file.read_bytes()
    damage(file, chance)
    yield
    file.write_bytes(data)


def test_no_damaged_release_is_up_to_date_or_passes_verify(world):
    layout = Layout(str(world.warehouse))
    inputs = find_release(world.warehouse).record["inputs"]
    for name, damage, chance in chances(world.kinds()):
        if is_released(name):
            with damaged(world.warehouse / name, damage, chance):
                assert healing.standing_release(layout, inputs) is None, name
                assert cli("verify", "--warehouse", world.warehouse).status, name
    assert healing.standing_release(layout, inputs).name == "0001"


def test_other_commands_answer_rightly_or_with_one_line(world, tmp_path):
    """A traceback would be an exception here."""
    everything = ";".join(f"FROM {view}" for view in view_names() if view != "neighbours")
    commands = [
        ("sql", everything),
        ("why", "copy"),
        ("report", "--output", "-"),
        ("search", "check the lantern", "--select"),
        ("export", "--where", "true", "--to", tmp_path, "--overwrite"),
        ("prune",),
    ]

    def outcome(command):
        result = cli(*command, "--warehouse", world.warehouse)
        return result, {file: file.read_bytes() for file in tmp_path.rglob("*.md")}

    for command in commands:
        world.restore()
        clean, exported = outcome(command)
        assert clean.status == 0
        cases = list(chances(world.kinds(), command[0]))
        if not ROUNDS:
            cases = random.Random(command[0]).sample([it for it in cases if is_released(it[0])], 5)
        for name, damage, chance in cases:
            world.restore()
            damage(world.warehouse / name, chance)
            (status, out, err), files = outcome(command)
            assert files == exported
            if status:
                assert re.fullmatch(r"(warning: .*\n)*skillmill: .*\n", err), (command, name)
                assert str(world.warehouse) in err or "skillmill verify" in err, (command, name)
            elif command[0] in ("report", "search") and not name.endswith("build.json"):
                assert out == clean.out, (command, name)


def test_a_build_with_a_budget_stops_and_the_next_one_heals(world):
    clean = clean_rows(world, a_setting)
    world.restore()
    (blob,) = world.warehouse.glob(f"private/blobs/*/{hashlib.sha256(MIT.encode()).hexdigest()}")
    flip(blob, random.Random(1))
    flags = (*a_setting(world), "--llm-budget", 100_000)
    assert world.build(*flags).err.endswith(
        f"skillmill: {blob} is missing or damaged: the next build fetches it again\n"
    )
    assert world.build(*flags).status == 0
    assert contents(world.warehouse) == clean


def test_a_release_that_lost_its_manifest_is_named_and_later_pruned(world, without_beam):
    world.build(*a_setting(world))
    (manifest := world.warehouse / "releases/0002/manifest.json").unlink()
    assert f"{manifest} is missing" in cli("sql", "FROM funnel", "--warehouse", world.warehouse).err
    assert "Release 0003 is written" in world.build(*a_setting(world)).out
    assert cli("prune", "--warehouse", world.warehouse).status == 0
    assert sorted(os.listdir(world.warehouse / "releases")) == ["0001", "0003"]
