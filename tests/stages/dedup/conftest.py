from dataclasses import replace

import polars as pl
import pytest

from support import linking, parsed_rows, through, write_skill


@pytest.fixture
def parse(run, tmp_path):
    """Parse {"owner/repo:path": write_skill's arguments}; `statuses` is by repository."""

    def parse(skills, tiers=None, statuses=None):
        repos = {}
        for key, fields in skills.items():
            repo, _, path = key.rpartition(":")
            repo = repo or "local"
            repos[repo] = tmp_path / "repos" / repo
            write_skill(repos[repo] / path, **fields)
        rows = parsed_rows(run, repos, tiers)
        assert rows["stage"].null_count() == len(skills)
        status = pl.col("repo").replace_strict(statuses or {"": ""}, default="allowed")
        return rows.with_columns(license_status=status, license_own=False)

    return parse


@pytest.fixture
def deduplicate(run):
    """Run the steps of dedup, and return each row by its key."""

    def deduplicate(rows, run=run):
        rows = through(replace(run, partitions=2), linking(run), rows)
        return {
            f"{row['repo']}:{row['path']}".removeprefix("local:").removesuffix("/SKILL.md"): row
            for row in rows.to_dicts()
        }

    return deduplicate


@pytest.fixture
def groups(parse, deduplicate, run):
    """The clusters of some skills, as sorted lists of their keys."""

    def groups(skills, run=run):
        clusters = {}
        for key, row in sorted(deduplicate(parse(skills), run).items()):
            clusters.setdefault(row["cluster_id"], []).append(key)
        return sorted(clusters.values())

    return groups
