"""Which of the remaining skills would ship a denied text, and which only share stock phrases."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse

from skillmill.core import progress
from skillmill.core.legal_files import is_legal_file, is_license_file
from skillmill.engine.rows import by_piece
from skillmill.stages.dedup import traces
from skillmill.stages.dedup.columns import Sparse
from skillmill.stages.dedup.rarity import COMMON_FROM
from skillmill.warehouse.buckets import Span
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


def denied_files(files: pl.DataFrame, named: pl.DataFrame, having: pl.DataFrame) -> pl.DataFrame:
    """Return the `files` of the `named` skills, and those `having` a hash that is denied singly."""
    of_named = files.filter("own").join(named, on="skill_id")
    of_named = of_named.filter(~pl.col("inner").is_in(_paths(of_named, is_legal_file)))
    parts = of_named.with_columns(singly=False), _first_holders(having).with_columns(singly=True)
    return pl.concat(parts)


def trace(
    layout: Layout,
    alive: pl.DataFrame,
    files: pl.DataFrame,
    denied: pl.DataFrame,
    single: pl.DataFrame,
) -> pl.DataFrame:
    """Return the files that living skills would ship and that have any `runs` of a denied text.

    The `hashes` in `single` are looked for even if no file has them, since an archive may.
    """
    skills = alive.select("skill_id", "name", "piece", skill="path")
    held = files.filter("ships").join(skills, on="skill_id")
    found = [held.clear().join(traces.NONE, on="sha256")]
    if len(held) and len(denied) + len(single):
        sought = traces.Sought(layout, _stored(denied), set(single["sha256"]))
        for piece in by_piece(held):
            span = Span.of(piece["repo", "skill"].rows())
            found.append(piece.join(sought.search(span, _stored(piece)), on="sha256"))
    return pl.concat(found)


def find(
    layout: Layout, traced: pl.DataFrame, denied: pl.DataFrame, single: pl.DataFrame
) -> pl.DataFrame:
    """Return the `skill_id`, `path` and `entry` of each of the `traced` files that is a copy."""
    if traced.is_empty():
        return denied.select("skill_id", "path", "entry").clear()
    number = pl.col("sha256").rank("dense").cast(pl.Int64) - 1
    denied = pl.concat([denied.filter(~pl.col("singly")), _first_holders(denied.filter("singly"))])
    denied = denied.with_columns(firm=pl.col("singly") | pl.col("main"), text=number)
    held = traced.drop("runs", "hashes").with_columns(
        file=number, licence=pl.col("inner").is_in(_paths(traced, is_license_file))
    )
    sought = traces.Sought(layout, _stored(denied), ())
    found = sought.traces(traced.unique("sha256").sort("sha256")["runs"])

    by_hash = traced.explode("hashes").join(single, left_on="hashes", right_on="sha256")
    by_words = _copies(
        _overlaps(found, held).join(held, on="file").join(denied, on="text", suffix="_denied")
    )
    return pl.concat(each.select("skill_id", "path", "entry") for each in (by_hash, by_words))


def _first_holders(having: pl.DataFrame) -> pl.DataFrame:
    return having.sort("repo", "path", "skill_id").unique(["sha256", "entry"], keep="first")


def _stored(files: pl.DataFrame) -> dict[str, str | None]:
    """Map each distinct SHA-256, in order, to a pack that has it."""
    return dict(files.group_by("sha256").agg(pl.col("pack").max()).sort("sha256").rows())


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
