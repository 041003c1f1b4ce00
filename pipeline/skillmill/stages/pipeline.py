"""What a build does, step by step. Every step keeps one row for each SKILL.md found."""

from skillmill.core.settings import PROFILE_MODELS, Settings, asks_llm, chosen_model
from skillmill.engine.rows import by_cluster, by_location
from skillmill.engine.run import Each, Gather, together
from skillmill.stages.dedup import steps as dedup
from skillmill.stages.emit import privacy
from skillmill.stages.emit import steps as emit
from skillmill.stages.filter import plugins as own
from skillmill.stages.filter import steps as filter
from skillmill.stages.judge import steps as judge
from skillmill.stages.license import steps as license
from skillmill.stages.parse import steps as parse
from skillmill.stages.ruling import steps as ruling


def stages(settings: Settings) -> dict[str, list[Each | Gather]]:
    # Any other model runs under torch, which uses every core, or the GPU, from one process.
    small_model = chosen_model(settings) == PROFILE_MODELS["default"]
    assess = (license.assess_rows, ruling.mark_rows)
    # A copy of a restricted skill is withheld before ranking, so that it is never ranked first.
    rank = (license.withhold_copies, dedup.rank_members)
    overrule = (dedup.link_as_set, dedup.separate_ruled, ruling.drop_rows)
    finish = (*rank, dedup.apply_takedowns, dedup.warn_of_aggregators, *overrule)
    score = (judge.hold_to_the_scan, emit.score_rows, dedup.warn_of_changed_takedowns)
    llm_judge = together("judge: LLM judge", judge.judge_with_llm, split=by_cluster)
    # Dedup is the first to pay an LLM, and a sliver of the bill: the user is told the rest before.
    previews = asks_llm(settings) and settings.dedup in ("all", "paper")
    count = Each("dedup: count the judge's calls", judge.count_likely_calls)
    meanings = (*([judge.announce_likely_calls] if previews else []), dedup.link_meanings, *finish)
    select = Each("emit: select", emit.select_rows, same_rows=False)
    return {
        "parse": [
            Each("parse: read skills", parse.parse_rows, same_rows=False),
            # Licences are known this early so that dedup can prefer a copy that may be released.
            together("license: identify licences", *assess, split=by_location),
        ],
        "filter": [Each("filter: check formats", filter.filter_rows)],
        "dedup": [
            Each("dedup: sign bodies", dedup.sign_rows),
            together("dedup: link texts", dedup.link_texts, *rank, split=by_location),
            Each("dedup: embed", dedup.embed_likely_survivors, pooled=small_model),
            *([count] if previews else []),
            together("dedup: link meanings", *meanings, split=by_cluster),
        ],
        "judge": [
            # They follow dedup, so that to drop a restricted skill is never to free its copies.
            *([Each("judge: your own filters", own.filter_rows)] if settings.filters else []),
            Each("judge: embedded judge", judge.judge_embedded),
            *([llm_judge] if asks_llm(settings) else []),
            Each("judge: scan the rest", judge.scan_the_rest, pooled=settings.scan == "all"),
            # Duplicates go only now: had the judge refused a member, the next would stand in.
            Each("judge: choose survivors", dedup.drop_duplicates, pooled=False),
        ],
        "license": [Each("license: apply the policy", license.gate_rows, pooled=False)],
        "emit": [
            together("emit: score", *score, split=emit.into_parts),
            *([select] if settings.min_quality or settings.where else []),
            Each("emit: find personal data", privacy.screen_rows, same_rows=False),
            Each("emit: write tables", emit.write_tables, same_rows=False),
            Gather("emit: write indexes", emit.write_indexes_and_list_files),
            Each("emit: write files", emit.write_files, same_rows=False),
            Gather("emit: write the manifest", emit.publish),
        ],
    }
