"""The exact method, and all that is counted over the corpus before texts are compared."""

import numpy as np
import polars as pl
import pyarrow as pa

from skillmill.engine.parcels import hashed
from skillmill.engine.rows import ALIVE, HOME, by_piece
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.stages.dedup import rarity, sketches, survivors
from skillmill.stages.dedup.columns import bag
from skillmill.stages.dedup.links import tally
from skillmill.stages.dedup.texts import TEXT_ID
from skillmill.stages.shared import results
from skillmill.warehouse import shards
from skillmill.warehouse.buckets import Bucket
from skillmill.warehouse.layout import Layout

CLUSTERED = pl.col("cluster_id").is_not_null()

_ONE_AUTHORS = 250
"""A folder of an aggregator that has more skills than this is taken to mix authors."""
_GENERIC = 500
"""A name that is in more homes than this says nothing of who wrote a skill."""
_HEAD = ("name_key", "name_words", "description_words")
_BODY = pl.col("body_hash").str.head(15).str.to_integer(base=16)


def by_name(run: Run, key: str = "name_key") -> pl.Expr:
    """Partition by ranges of a key's first bits, so that neighbours in order of name meet."""
    return (pl.col(key) // 2**32 * run.partitions // 2**32).cast(pl.Int32)


def sign_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Cache the sketches a batch at a time, which keeps more workers busy than partitions would."""
    for piece in by_piece(rows.filter(ALIVE)):
        _sketches(run.layout, piece)
    return rows


def to_pieces(run: Run, *, rows: pl.DataFrame) -> Sending:
    yield Sent("rows", rows.with_columns(home="piece"), HOME)


def read_sketches(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Send each skill's head to the others with its body. The rows must lie with their pieces."""
    members = rows.filter(ALIVE | CLUSTERED)
    tables = (
        t for one in by_piece(members) for t in _sketches(run.layout, one).get(results.keys(one))
    )
    cached = pl.DataFrame(pa.concat_tables([sketches.SCHEMA.empty_table(), *tables]))
    keyed = members.select(
        *("skill_id", "content_hash", "shard", "piece", results.KEY),
        text=TEXT_ID,
        body=_BODY,
    )
    sketched = keyed.join(cached.unique("key"), on="key").drop("key")
    rows = rows.update(sketched["skill_id", "linked_owners"], on="skill_id")
    yield Sent("rows", rows)
    yield Sent("sketched", sketched.drop("linked_owners", "declared"))

    housed = _housed(members)
    homes = housed.group_by("skill_id").agg(homes="home")
    heads = sketched.select("skill_id", "piece", "text", "body", "declared", *_HEAD)
    yield Sent("heads", heads.join(homes, on="skill_id", how="left"), pl.col("body"))
    yield Sent("folders", housed.filter("is_folder").group_by("home").len(), pl.col("home"))

    members = rows.filter(ALIVE | CLUSTERED)
    credited = survivors.credits(members).select("owner", "credited").drop_nulls("credited")
    yield Sent("credited", credited.unique(), hashed("credited"))
    owners = members.select(owner=survivors.OWNER).drop_nulls().unique()
    yield Sent("owners", owners, hashed("owner"))


def choose_representatives(run: Run, *, heads: pl.DataFrame) -> Sending:
    """Let the first skill with a body and no other subject stand for the rest.

    Some generators give every skill the same body and say only in the front matter what it is
    for. Those stay apart. A copy that was merely renamed or described anew does not.
    """
    heads = heads.sort("text").with_columns(first=pl.int_range(pl.len()))
    first = heads.select(pl.col("first").min().over("body"))["first"].to_numpy()
    later = np.flatnonzero(
        (first != np.arange(len(heads))) & (heads["declared"].bin.size().to_numpy() > 0)
    )
    apart, these, firsts = np.zeros(len(heads), bool), heads[later], heads[first[later]]
    apart[later] = _declares(these, firsts) & _declares(firsts, these)

    subject = pl.when(pl.Series(apart)).then("name_key")
    heads = heads.with_columns(subject=subject).with_columns(
        pl.col("text", "piece", "name_key").first().over("body", "subject").name.prefix("its_")
    )
    homes = heads.group_by("body").agg(body_homes=pl.col("homes").explode().drop_nulls().unique())
    stands = heads.filter(pl.col("text") == pl.col("its_text")).join(homes, on="body")
    named = heads.select("text", "its_text", "its_piece", "homes", *_HEAD)
    yield Sent("named", named.join(stands["text", "body_homes"], "text", "left"), by_name(run))
    yield Sent("stood_for", heads.select("skill_id", "piece", text="its_text"), pl.col("piece"))
    members = heads.select("piece", text="its_text", name_key="its_name_key").unique()
    yield Sent("members", members, by_name(run))
    yield Sent("by_exact", tally("exact", len(heads) - len(homes), len(heads) - len(stands)), FIRST)


def count_homes_and_credit(
    run: Run, *, folders: pl.DataFrame, owners: pl.DataFrame, credited: pl.DataFrame
) -> Sending:
    sizes = folders.group_by("home").agg(pl.col("len").sum())
    yield Sent("crowded", sizes.filter(pl.col("len") > _ONE_AUTHORS), "all")
    yield Sent("renown", survivors.renown_of(owners, credited), FIRST)


def count_names(run: Run, *, named: pl.DataFrame, crowded: pl.DataFrame) -> Sending:
    """Tell each representative its homes, and whether it counts toward what is common."""
    named = named.sort("text").with_columns(
        pl.col("homes", "body_homes").list.filter(~pl.element().is_in(crowded["home"].implode()))
    )
    firsts = named.unique("name_key", keep="first", maintain_order=True)
    yield Sent("words", rarity.words_of(firsts), pl.col("word").abs())
    yield Sent("counted", firsts.select(text="its_text", piece="its_piece"), pl.col("piece"))

    homes = pl.col("homes").explode().drop_nulls().unique()
    name_homes = named.group_by("name_key").agg(name_homes=homes)
    name_homes = name_homes.filter(pl.col("name_homes").list.len() <= _GENERIC)
    chosen = (
        named.filter(pl.col("text") == pl.col("its_text"))
        .join(name_homes, on="name_key", how="left")
        .select(
            "text",
            "its_piece",
            homes="body_homes",
            name_homes=pl.coalesce("name_homes", "body_homes"),
        )
    )
    yield Sent("chosen", chosen, pl.col("its_piece"))


def _sketches(layout: Layout, piece: pl.DataFrame) -> Bucket:
    bucket = results.open_results(layout, "sketches", sketches).near(piece)
    if len(new := results.missing(bucket, piece)):
        texts = shards.read(layout, new, ["name", "description", "body", "front_matter"])
        bucket.put(sketches.sketch_all(new["key"].to_list(), texts.drop("skill_id").iter_rows()))
    return bucket


def _housed(members: pl.DataFrame) -> pl.DataFrame:
    """Pair skills with their homes: their repositories, or each folder in an aggregator."""
    gathered = pl.col("tier") == "aggregator"
    whole = members.filter(~gathered, pl.col("repo") != "")
    folders = pl.col("path").str.split("/")
    folder = pl.col("repo") + "/" + pl.col("path").list.head("depth").list.join("/")
    parts = (
        members.filter(gathered)
        .select("skill_id", "repo", folders, depth=pl.int_ranges(1, folders.list.len() - 1))
        .explode("depth")
        .drop_nulls()
        .select("skill_id", home=folder, is_folder=True)
    )
    housed = pl.concat([whole.select("skill_id", home="repo", is_folder=False), parts])
    return housed.with_columns(hashed("home"))


def _declares(these: pl.DataFrame, others: pl.DataFrame) -> np.ndarray:
    """Whether each name has a word that its description repeats and the other skill lacks."""
    declared = bag(these["declared"])
    elsewhere = (bag(others["name_words"]) + bag(others["description_words"])).sign()
    return np.asarray((declared - declared.multiply(elsewhere)).sum(axis=1) > 0)
