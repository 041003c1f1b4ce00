"""Which of the remaining skills would ship a denied text, and which only share stock phrases."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse

from skillmill.core import progress
from skillmill.core.legal_files import is_legal_file, is_license_file
from skillmill.engine.rows import ALIVE
from skillmill.stages.dedup import traces
from skillmill.stages.dedup.texts import COMMON_FROM, Sparse
from skillmill.warehouse.layout import Layout

# In runs of words, of which a passage has nearly as many as it has words.
_A_LINE = 5
_A_PASSAGE = 20
_AN_EXCERPT = 100
_MOST_WARNINGS = 5

_SHARED, _TOTAL, _OWN, _OWN_TOTAL = map(pl.col, ("shared", "total", "own_shared", "own_total"))
_MORE_TRUSTED = pl.col("distrust") < pl.col("distrust_denied")
_IS_COPY = (
    ((_SHARED == _TOTAL) & (_TOTAL >= _A_LINE))
    # Skills made from one template share most of their text, but not between body and bundle.
    | (pl.col("main_denied") & ~pl.any_horizontal("main", "licence") & (2 * _SHARED >= _TOTAL))
    | ((_OWN >= _A_PASSAGE) & (3 * _OWN >= _OWN_TOTAL))
    | ((_OWN >= _AN_EXCERPT) & ~_MORE_TRUSTED)
)


def find(
    layout: Layout,
    rows: pl.DataFrame,
    files: pl.DataFrame,
    named: pl.DataFrame,
    having: pl.DataFrame,
    single: pl.DataFrame,
) -> pl.DataFrame:
    """Return the `skill_id`, `path` and `entry` of each copy that a living skill would ship.

    The denied texts are the `files` of the `named` skills, and those of them that are `having` a
    hash in `single`. Such a hash is looked for even if no file has it, since an archive may.
    """
    of_named = files.filter("own").join(named, on="skill_id")
    of_named = of_named.filter(~pl.col("inner").is_in(_paths(of_named, is_legal_file)))
    having = having.sort("repo", "path", "skill_id").unique(["sha256", "entry"], keep="first")
    denied = pl.concat(
        [of_named.with_columns(firm="main"), having.with_columns(firm=True)], how="diagonal"
    ).with_columns(text=pl.col("sha256").rank("dense").cast(pl.Int64) - 1)
    held = files.filter("ships").join(rows.filter(ALIVE).select("skill_id", "name"), on="skill_id")
    if held.is_empty() or (denied.is_empty() and single.is_empty()):
        return denied.select("skill_id", "path", "entry").clear()
    held = held.with_columns(
        file=pl.col("sha256").rank("dense").cast(pl.Int64) - 1,
        licence=pl.col("inner").is_in(_paths(held, is_license_file)),
    )
    texts, shipped = (
        dict(frame.group_by("sha256").agg(pl.col("pack").max()).sort("sha256").rows())
        for frame in (denied, held)
    )
    found = traces.find(layout, texts, set(single["sha256"]), shipped)

    packed = pl.DataFrame({"sha256": found.hashes}, {"sha256": pl.List(pl.String)})
    packed = packed.with_columns(file=pl.int_range(pl.len())).explode("sha256")
    by_hash = held.drop("sha256").join(packed.join(single, on="sha256"), on="file")
    by_words = _copies(
        _overlaps(found, held).join(held, on="file").join(denied, on="text", suffix="_denied")
    )
    return pl.concat(each.select("skill_id", "path", "entry") for each in (by_hash, by_words))


def _overlaps(found: traces.Traces, held: pl.DataFrame) -> pl.DataFrame:
    """Count the runs that each file shares with each text: all, and those that are not stock."""
    pairs = _shared(found.files, found.texts).filter(_SHARED >= _A_LINE)
    # However often a text is copied whole, that does not make it a stock phrase.
    others = held.join(pairs.filter(_SHARED == _TOTAL), on="file", how="anti")
    names = others["name"].rank("dense").to_numpy()
    by_name = sparse.csr_array(
        (np.ones(len(others), np.int32), (names, others["file"].to_numpy())),
        (len(others) + 1, found.files.shape[0]),
    )
    in_names = (by_name @ found.files).sign().sum(axis=0)
    in_files = found.files[others["file"].unique().to_numpy()].sum(axis=0)
    in_licences = found.files[others.filter("licence")["file"].unique().to_numpy()].sum(axis=0)
    is_own = (np.minimum(in_names, in_files) <= COMMON_FROM) & (in_licences == 0)
    own = _shared(found.files[:, is_own], found.texts[:, is_own])
    own = own.rename({"shared": "own_shared", "total": "own_total"})
    return pairs.join(own, on=["file", "text"], how="left").fill_null(0)


def _shared(files: Sparse, texts: Sparse) -> pl.DataFrame:
    both = (files @ texts.T).tocoo()
    total = np.diff(texts.indptr)[both.col]
    columns = {"file": both.row, "text": both.col, "shared": both.data, "total": total}
    return pl.DataFrame(columns).cast(pl.Int64)


def _copies(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep the pairs that are copies, and warn of the others."""
    pairs = pairs.with_columns(copy=_IS_COPY)
    # A denied skill may bundle what is not its own: a library, or its author's common scripts.
    sibling = pl.all_horizontal(pl.col(key) == pl.col(f"{key}_denied") for key in ("repo", "inner"))
    borrowed = (pl.col("copy") & (_MORE_TRUSTED | sibling)).any() | (
        pl.col("name").filter("copy").n_unique() > COMMON_FROM
    )
    pairs = pairs.with_columns(borrowed=~pl.col("firm") & borrowed.over("text", "skill_id_denied"))
    pairs = pairs.filter(pl.col("reach") <= pl.col("distrust"))
    copies = pairs.filter("copy", ~pl.col("borrowed"))

    staying = pairs.filter(~pl.col("licence")).join(copies, on="skill_id", how="anti")
    staying = staying.sort(-_OWN, -_SHARED / _TOTAL, "repo", "path", "path_denied")
    staying = staying.unique(["repo", "path"], keep="first", maintain_order=True)
    for pair in staying.head(_MOST_WARNINGS).to_dicts():
        progress.warn(
            "denied_text_shared",
            "{repo}/{path} is not taken down, though it has {:.0%} of the denied "
            "{repo_denied}/{path_denied}: the shared text is short, or common. To take it down, "
            "deny its path".format(pair["shared"] / pair["total"], **pair),
        )
    if (more := len(staying) - _MOST_WARNINGS) > 0:
        progress.warn(
            "denied_text_shared", f"{more:,} more files share a line or more with a denied text"
        )
    return copies


def _paths(files: pl.DataFrame, test: Callable[[str], bool]) -> pl.Series:
    return pl.Series(list(filter(test, files["inner"].unique())), dtype=pl.String).implode()
