"""What tests in several folders need: skills on disk, parsed rows, and the command line."""

import contextlib
import io
import os
import random
from pathlib import Path
from typing import NamedTuple

UNSHARE = "unshare --net" if os.geteuid() == 0 else "unshare --net --map-root-user"

MIT = """MIT License

Copyright (c) 2026 Example Project

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE.
"""

_WORDS = """
anchor apple archive badge barrel basket beacon bridge budget button cable camera candle canvas
carpet castle chapter circuit column compass copper cotton curtain diary drawer engine fabric
feather filter forest garden glacier hammer harbour helmet island jacket kettle ladder lantern
ledger lemon magnet marble meadow mirror needle orchard paddle parcel pebble pencil pillow planet
pocket puzzle ribbon river saddle signal spindle stable ticket timber tunnel valley violin wagon
"""

DATAFLOW_DRY_RUN = (
    *("--runner=DataflowRunner", "--dry_run=true", "--no_auth"),
    *("--project=example-project", "--region=us-central1", "--sdk_location=container"),
    *("--temp_location=gs://example/temp", "--sdk_container_image=example.invalid/image"),
)


def prose(seed, words=120):
    """Return numbered steps of made-up text, unlike those of any other seed."""
    chosen = random.Random(str(seed)).choices(_WORDS.split(), k=words)
    lines = (" ".join(chosen[start : start + 12]) for start in range(0, words, 12))
    return "".join(f"{number}. Check the {line}.\n" for number, line in enumerate(lines, 1))


def mobile_number(seed):
    """Draw a number of a German mobile's shape, so that none that could ring is written down."""
    return "+49 1590 " + "".join(random.Random(seed).sample("0123456789", 7))


def write_skill(folder, *, name=None, description=None, body=None, files=None, **fields):
    """Write a skill that passes the filter. `files` maps bundled paths to text or bytes."""
    folder = Path(folder)
    name = name or folder.name
    description = description or prose(f"{name} description", 12)[3:].strip()
    header = {"name": name, "description": description, **fields}
    front = "".join(f"{key}: {value}\n" for key, value in header.items())
    text = f"---\n{front}---\n{prose(name) if body is None else body}"
    for path, content in {"SKILL.md": text, **(files or {})}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def parsed_rows(run, repos, tiers=None):
    """Crawl and parse folders given as {repo: folder}. Licences are collected, not assessed."""
    import tempfile

    import polars as pl

    from skillmill.core.settings import CrawlOptions
    from skillmill.sources.registry import load_sources
    from skillmill.stages.crawl.steps import crawl
    from skillmill.stages.parse.steps import parse_rows, plan

    with tempfile.TemporaryDirectory() as scratch:
        registry = write_registry(Path(scratch, "registry.yaml"), repos, tiers)
        snapshots = crawl(run, load_sources([], str(registry)), CrawlOptions()).snapshots
    return pl.concat(parse_rows(run, pieces) for pieces in plan(snapshots))


def through(run, steps, rows):
    """Take rows through some steps without Beam, and return them in the order given."""
    from skillmill.engine import tasks

    done = tasks.apply(run, steps, rows)
    return rows.select("skill_id").join(done, on="skill_id", maintain_order="left")


def assessed(run, rows):
    from skillmill.stages.license.steps import assessing

    return through(run, assessing(), rows)


def linking(run, model=None, text_threshold=None, between=()):
    """Return the steps that cluster and rank."""
    from dataclasses import replace

    from skillmill.engine.steps import Shuffle
    from skillmill.stages.dedup import steps
    from skillmill.stages.license.steps import withhold_copies

    rank = Shuffle("dedup: rank", *between, withhold_copies, steps.rank_members)
    second = steps.usual_rule(run.settings, model)
    first = replace(second, threshold=text_threshold)
    again = Shuffle("dedup: rank again", withhold_copies, steps.rank_members)
    meanings = steps.link_meanings(run.settings, second)
    return [steps.SIGN, *steps.link_texts(first), rank, *meanings, again]


def write_registry(path, repos, tiers=None):
    """Write a registry of folders given as {repo: folder}; `tiers` is {repo: tier}."""
    import yaml

    entries = [
        {
            "name": repo,
            "mechanism": "folder",
            "location": str(folder),
            "tier": (tiers or {}).get(repo, "community"),
        }
        for repo, folder in repos.items()
    ]
    path.write_text(yaml.safe_dump({"sources": entries}))
    return path


def query(warehouse, sql, release=None):
    """Return a query's rows as dictionaries."""
    from skillmill import open_warehouse

    with open_warehouse(warehouse, release) as opened:
        return opened.arrow(sql).to_pylist()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def cli(*args):
    """Run `skillmill ARGS` in this process."""
    from skillmill.cli import main

    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(arg) for arg in args])
    out.flush()
    return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())


def contents(warehouse, release=None):
    """Return every row of every table in a set order, for comparing two builds.

    Warnings are left out: they tell of one build, such as of the damage that it mended.
    """
    from skillmill import open_warehouse
    from skillmill.warehouse.tables import tables

    names = [name for name in tables() if name != "warnings"]
    with open_warehouse(warehouse, release) as opened:
        return {name: opened.arrow(f"FROM {name} ORDER BY ALL").to_pylist() for name in names}


def write_library(folder, count, **fields):
    """Write `count` unrelated skills, each under MIT by its own field."""
    for number in range(count):
        write_skill(Path(folder, f"skill-{number:03}"), **{"license": "MIT"} | fields)
    return Path(folder)


def files_in(folder):
    """Map the path of each file under a folder to its bytes."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
