"""The MinHash method: propose pairs, verify them, and make stars of each connected component.

Texts lie in the partition of their name, where most of their pairs do too. Only a spanning forest
of the accepted pairs is gathered.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from skillmill.engine.rows import HOME
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.stages.dedup import candidates, clusters, compendia, rarity
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.exact import by_name
from skillmill.stages.dedup.features import containment
from skillmill.stages.dedup.links import relink, tally
from skillmill.stages.dedup.model import LIKELY, Rule
from skillmill.stages.dedup.rarity import Rarity
from skillmill.stages.dedup.survivors import OWNER
from skillmill.stages.dedup.texts import Texts, assemble
from skillmill.stages.dedup.vetoes import only_a_part

_PAIRS_AT_ONCE = 16_384
_NO_HOLDS = pl.DataFrame(schema={"text": pl.Int64, "holds": pl.Binary})


def send_keys(
    run: Run, *, sketched: pl.DataFrame, chosen: pl.DataFrame, counted: pl.DataFrame
) -> Sending:
    texts = sketched.join(chosen.drop("its_piece"), on="text").with_columns(
        at=by_name(run), holds=pl.lit(None, pl.Binary)
    )
    yield Sent("texts", texts.drop("bands"), pl.col("at"))
    yield from (Sent("keys", keys, pl.col("key")) for keys in candidates.keys(texts))
    yield from (Sent("probes", probes, pl.col("shingle")) for probes in candidates.probes(texts))

    uses = rarity.uses_of(texts.join(counted, on="text", how="semi"))
    yield Sent("uses", uses, pl.col("use") // 2**32)


def propose(run: Run, *, keys: pl.DataFrame, probes: pl.DataFrame) -> Sending:
    yield Sent("pairs", candidates.pairs(keys, probes), pl.col("guest_at"))


def count_uses(run: Run, *, words: pl.DataFrame, uses: pl.DataFrame) -> Sending:
    yield Sent("words", words.group_by("word").sum(), FIRST)
    yield Sent("common", rarity.common_shingles(uses["use"]), FIRST)


def share_counts(
    run: Run, *, words: pl.DataFrame, common: pl.DataFrame, renown: pl.DataFrame
) -> Sending:
    """They pass through the first partition, so that each other gets them in one parcel."""
    for stream, counts in (("words", words), ("common", common), ("renown", renown)):
        yield Sent(stream, counts, "all")


def send_guests(run: Run, *, pairs: pl.DataFrame, texts: pl.DataFrame) -> Sending:
    pairs = candidates.worth_comparing(pairs)
    yield Sent("pairs", pairs, pl.col("host_at"))
    visits = pairs.filter(pl.col("host_at") != pl.col("guest_at"))
    for to in visits.partition_by("host_at") or [visits]:
        guests = texts.filter(pl.col("text").is_in(to["guest"].implode()))
        yield Sent("guests", guests, pl.lit(to["host_at"].first()))


def verify(
    run: Run,
    *,
    pairs: pl.DataFrame,
    texts: pl.DataFrame,
    guests: pl.DataFrame,
    words: pl.DataFrame,
    common: pl.DataFrame,
    rule: Rule,
) -> Sending:
    present, rare = pl.concat([texts, guests]), Rarity.of(words, common)
    scored, holds = [pairs.clear().with_columns(chance=pl.lit(0, pl.Float64))], [_NO_HOLDS]
    for some in _by_host(pairs):
        arrays = assemble(present, some["host", "guest"], rare)
        chances, arrays = _score(arrays, some, rule)
        scored.append(some.with_columns(chance=chances).filter("proposed"))
        found = np.flatnonzero(arrays.holds.any(axis=1))
        masks = {"text": arrays.ids[found], "holds": list(map(bytes, arrays.holds[found]))}
        holds.append(pl.DataFrame(masks, _NO_HOLDS.schema))
    proposed = pl.concat(scored)
    edges = proposed.filter(pl.col("chance") >= rule.at.sure)
    yield Sent("edges", edges["host", "guest", "chance"])
    yield Sent("holds", pl.concat(holds))
    yield Sent("forest", _forest(edges, present), FIRST)
    yield Sent("by_minhash", tally("minhash", len(proposed), len(edges)), FIRST)
    if rule.asks_llm:
        doubts = proposed.filter(pl.col("chance") >= rule.at.least)
        yield Sent("doubts", doubts["host", "guest", "guest_at"])


def join_forests(run: Run, *, forest: pl.DataFrame) -> Sending:
    """Give each linked text a home: the piece of its component's first text."""
    nodes = forest.drop("root").unique("text").sort("text")
    edges = np.searchsorted(nodes["text"].to_numpy(), forest["text", "root"].to_numpy())
    homes = nodes["piece"].gather(clusters.components(len(nodes), edges))
    yield Sent("homes", nodes.select("text", "at", home=homes), pl.col("at"))


def send_components(
    run: Run,
    *,
    texts: pl.DataFrame,
    holds: pl.DataFrame,
    homes: pl.DataFrame,
    edges: pl.DataFrame,
    members: pl.DataFrame,
) -> Sending:
    texts = texts.update(holds, on="text").join(homes.drop("at"), on="text", how="left")
    texts = texts.with_columns(pl.col("home").fill_null(pl.col("piece")))
    homes = texts["text", "home"]
    yield Sent("texts", texts, HOME)
    yield Sent("edges", edges.join(homes, left_on="host", right_on="text"), HOME)
    yield Sent("members", members.drop("name_key").join(homes, on="text"), HOME)


def make_stars(
    run: Run,
    *,
    texts: pl.DataFrame,
    edges: pl.DataFrame,
    members: pl.DataFrame,
    words: pl.DataFrame,
    common: pl.DataFrame,
    rule: Rule,
) -> Sending:
    ends = pl.col("host", "guest")
    edges = edges.select("chance", a=pl.min_horizontal(ends), b=pl.max_horizontal(ends))
    edges = edges.sort("a", "b")
    arrays = assemble(texts, edges["a", "b"], Rarity.of(words, common))
    pairs, known = arrays.positions(edges["a", "b"]), edges["chance"].to_numpy()
    codes = pairs[:, 0] << 32 | pairs[:, 1]

    def chance(asked: Pairs) -> Values:
        wanted = asked.min(axis=1) << 32 | asked.max(axis=1)
        at = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
        chances, new = known[at], codes[at] != wanted
        chances[new] = rule.model.chance(arrays, asked[new])
        return np.asarray(chances)

    centre, score = clusters.stars(len(arrays), pairs, known, chance, rule.at.sure)
    stars = pl.DataFrame({"text": arrays.ids, "centre": arrays.ids[centre], "score": score})
    placed = (
        texts.select("text", "at", "home")
        .join(stars, on="text", how="left")
        .with_columns(pl.col("centre").fill_null(pl.col("text")), pl.col("score").fill_null(1))
        .join(texts.select(centre="text", centre_id="skill_id"), on="centre")
        .with_columns(method=pl.lit("minhash"), size=pl.len().over("centre"))
    )
    yield Sent("links", placed.join(members.drop("home"), on="text"), pl.col("piece"))
    if rule.asks_llm:
        yield Sent("placed", placed, pl.col("at"))


def write_links(
    run: Run,
    *,
    rows: pl.DataFrame,
    stood_for: pl.DataFrame,
    links: pl.DataFrame,
    renown: pl.DataFrame,
) -> Sending:
    """Send the rows to their clusters."""
    known = rows.select("skill_id", owner=OWNER).join(renown, on="owner").drop("owner")
    rows = rows.update(stood_for.drop("piece"), on="skill_id").update(known, on="skill_id")
    yield Sent("rows", relink(rows, links.unique("text")), HOME)


def _by_host(pairs: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut pairs into groups that fit in memory, each with all pairs of its hosts."""
    ordered = pairs.sort("host", "guest").with_columns(group=pl.int_range(pl.len()))
    ordered = ordered.with_columns(pl.col("group").min().over("host") // _PAIRS_AT_ONCE)
    yield from ordered.partition_by("group", include_key=False)


def _score(texts: Texts, pairs: pl.DataFrame, rule: Rule) -> tuple[Values, Texts]:
    """Return the chance of each pair, and the texts with the compendia among the hosts marked."""
    positions, proposed = texts.positions(pairs["host", "guest"]), pairs["proposed"].to_numpy()
    chances, held = np.zeros(len(pairs)), np.zeros(len(pairs), bool)
    held[~proposed] = containment(texts, positions[~proposed]) >= compendia.HELD
    chances[proposed | held] = rule.model.chance(texts, positions[proposed | held])
    alike = chances >= LIKELY
    # A compendium needs two parts that differ in name.
    names = pairs.filter(alike).with_columns(name=texts.name_keys[positions[alike, 1]])
    alike[alike] = names.select(pl.col("name").n_unique().over("host") > 1).to_series()
    parts = positions[alike][containment(texts, positions[alike]) >= compendia.HELD]
    texts = replace(texts, holds=compendia.holdings(texts, rule.model, parts))
    return np.where(only_a_part(texts, positions), 0, chances), texts


def _forest(edges: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """Tie each text of these edges to the first that they connect it with."""
    ids, ends = np.unique(edges["host", "guest"].to_numpy(), return_inverse=True)
    roots = ids[clusters.components(len(ids), ends.reshape(-1, 2))]
    places = texts["text", "piece", "at"].unique("text")
    return pl.DataFrame({"text": ids, "root": roots}).join(places, on="text")
