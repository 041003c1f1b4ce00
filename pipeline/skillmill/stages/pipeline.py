"""What a build does, step by step. Every stage keeps one row for each SKILL.md found."""

from skillmill.core.settings import Settings, asks_llm
from skillmill.engine.steps import Each, Gather, Shuffle, Step, in_batches
from skillmill.stages.dedup import deny
from skillmill.stages.dedup import steps as dedup
from skillmill.stages.emit import files, scores
from skillmill.stages.emit import steps as emit
from skillmill.stages.filter import plugins as own
from skillmill.stages.filter import steps as filter
from skillmill.stages.judge import steps as judge
from skillmill.stages.license import steps as license
from skillmill.stages.parse import steps as parse
from skillmill.stages.ruling import steps as ruling
from skillmill.stages.shared.embeddings import fits_the_pool
from skillmill.stages.shared.rulings import send_ruled


def stages(settings: Settings) -> dict[str, list[Step]]:
    return {
        "parse": [
            Gather("parse: plan", parse.send_pieces, pooled=False),
            Each("parse: read skills", parse.parse_piece),
            # Licences are known this early so that dedup can prefer a copy that may be released.
            *license.assessing(ruling.mark_rows, in_batches),
        ],
        "filter": [Each("filter: check formats", filter.filter_rows)],
        "dedup": _dedup(settings),
        "judge": _judge(settings),
        "license": [Each("license: apply the policy", license.gate_rows, pooled=False)],
        "emit": [
            Shuffle(
                "emit: count",
                judge.hold_to_the_scan,
                send_ruled,
                scores.count_facets,
                emit.count_pieces,
            ),
            Gather("emit: score", scores.share_priors, emit.share_offsets),
            Shuffle("emit: cut into parts", scores.score_rows, emit.cut_into_parts),
            Shuffle("emit: batch the parts", emit.batch_parts),
            Each("emit: write tables", emit.write_tables),
            Gather("emit: write rulings", emit.write_rulings, files.count_parts),
            Shuffle("emit: write indexes", emit.write_indexes, pooled=fits_the_pool(settings)),
            Shuffle("emit: list files", files.send_to_parts),
            Shuffle("emit: batch the files", files.batch_parts),
            Each("emit: write files", files.write_part),
            Gather("emit: write the manifest", emit.publish, pooled=False),
        ],
    }


def _dedup(settings: Settings) -> list[Step]:
    # A copy of a restricted skill is withheld before ranking, so that it is never ranked first.
    rank = (license.withhold_copies, dedup.rank_members)
    # Dedup is the first to pay an LLM, and a sliver of the bill: the user is told the rest before.
    previews = asks_llm(settings) and settings.dedup in ("all", "paper")
    preview = ([judge.count_likely_calls], [judge.announce_likely_calls]) if previews else ([], [])
    rule = dedup.usual_rule(settings)
    overrule = (dedup.separate_ruled, ruling.drop_rows, dedup.follow_leaders)
    return [
        dedup.SIGN,
        *dedup.link_texts(rule),
        Shuffle("dedup: rank texts", *rank),
        *dedup.link_meanings(settings, rule, *preview),
        Shuffle("dedup: rank clusters", *rank, dedup.count_holdings, send_ruled),
        *(deny.STEPS if settings.deny else []),
        *dedup.link_as_set(settings),
        Gather("dedup: take stock", dedup.warn_of_aggregators, dedup.record_pairs),
        Shuffle("dedup: apply rulings", *overrule),
        Shuffle("dedup: batch the clusters", dedup.batch_clusters),
    ]


def _judge(settings: Settings) -> list[Step]:
    # Duplicates go only now: had the judge refused a member, the next would stand in.
    survive = (judge.scan_the_rest, dedup.drop_duplicates)
    return [
        # They follow dedup, so that to drop a restricted skill is never to free its copies.
        *([Each("judge: your own filters", own.filter_rows)] if settings.filters else []),
        Each("judge: embedded judge", judge.judge_embedded),
        *(judge.BY_LLM if asks_llm(settings) else []),
        Each("judge: choose survivors", *survive),
    ]
