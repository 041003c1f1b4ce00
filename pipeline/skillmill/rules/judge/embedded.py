"""The judge that needs no LLM: static analysis for safety, and small models for the rest."""

import sys

import polars as pl

from skillmill.core.records import Skill
from skillmill.core.rubric import capped
from skillmill.core.versions import code_version
from skillmill.engine.run import Run
from skillmill.models.encoders import default_encoder
from skillmill.rules.judge import tags, verdicts
from skillmill.rules.judge.features import extract
from skillmill.rules.judge.models import Prediction, load_weights, predict, weights_digest
from skillmill.rules.judge.quality import find_flaws
from skillmill.rules.judge.verdicts import Evidence, Verdict
from skillmill.rules.safety.analysis import Analysis, analyse
from skillmill.stages.shared.embeddings import embed_texts, summary
from skillmill.warehouse import blobs
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

NAME = "embedded"
CLOSE_CALL = 0.1
"""A category that leads the next by less than this is wrong more often than right."""

_BATCH = 256


def judge_rows(run: Run, rows: pl.DataFrame) -> list[Verdict]:
    """Return a verdict for each row. One that is cached costs no body and no model."""
    layout, location = run.layout, run.settings.judge_weights
    cache = open_cache(
        layout, "verdicts", code_version(sys.modules[__name__]), weights_digest(location)
    )
    keys = verdicts.keys(rows)
    found = verdicts.recall(cache, keys)
    for batch, skills in verdicts.in_batches(layout, verdicts.unseen(rows, found), _BATCH):
        weights = load_weights(location)
        # The weights were fitted to this encoder, whichever one the release is embedded with.
        summaries = [summary(skill.name, skill.description) for skill in skills]
        embeddings = embed_texts(layout, summaries, default_encoder())
        features = [extract(skill.name, skill.description, skill.body) for skill in skills]
        guesses = predict(weights, features, embeddings)
        fresh = {}
        for key, skill, seen, guess in zip(batch["key"], skills, features, guesses, strict=True):
            vocabulary = weights["category"].vocabulary
            keywords = tags.keywords(skill.name, skill.description, seen.words, vocabulary)
            fresh[key] = _verdict(skill, read_bundle(layout, skill), guess, keywords)
        verdicts.remember(cache, fresh)
        found |= fresh
    return [found[key] for key in keys]


def read_bundle(layout: Layout, skill: Skill) -> Analysis:
    return analyse([(f, blobs.get(layout, f.sha256) if f.sha256 else None) for f in skill.files])


def _verdict(skill: Skill, analysis: Analysis, guess: Prediction, keywords: list[str]) -> Verdict:
    findings = [Evidence(f.flag, f.rule, f.file, f.line, f.quotation) for f in analysis.findings]
    findings += find_flaws(skill, analysis.texts)
    flags = {finding.flag for finding in findings if finding.flag}
    risky = bool(flags) or analysis.safety < 7
    uncertain = guess.margin < CLOSE_CALL or min(guess.utility, guess.robustness) <= 4
    return Verdict(
        judge=NAME,
        category=guess.category,
        tags=tags.merge(skill.tags, keywords, guess.category),
        utility=capped("utility", guess.utility, flags),
        robustness=capped("robustness", guess.robustness, flags),
        safety=capped("safety", analysis.safety, flags),
        findings=findings,
        unread_files=list(analysis.unread),
        unread_executables=list(analysis.unread_executables),
        has_credential=analysis.has_credential,
        doubtful=risky or uncertain or _mostly_not_latin(skill.body),
    )


def _mostly_not_latin(text: str) -> bool:
    """The static rules know few phrases outside English, so their silence says less there."""
    return len(text.encode()) > 1.4 * len(text)
