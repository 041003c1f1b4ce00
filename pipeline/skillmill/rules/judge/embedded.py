"""The judge that needs no LLM: static analysis for safety, and small models for the rest."""

from collections.abc import Sequence

from skillmill.core.rubric import capped
from skillmill.core.skill import Skill
from skillmill.models.encoders import summary
from skillmill.rules.judge import tags
from skillmill.rules.judge.features import extract
from skillmill.rules.judge.judges import Judge, Tools, Verdict
from skillmill.rules.judge.models import Prediction, predict
from skillmill.rules.judge.scans import Scan
from skillmill.rules.judge.static import scan_skill
from skillmill.rules.judge.weights import load_weights, weights_digest

NAME = "embedded"
CLOSE_CALL = 0.1
"""A category that leads the next by less than this is wrong more often than right."""
_SAFE_FROM = 7
_POOR_UP_TO = 4
_LATIN_BYTES_PER_CHAR = 1.4


class EmbeddedJudge(Judge):
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.version = (weights_digest(tools.weights),)

    def judge(self, skills: Sequence[Skill]) -> list[Verdict]:
        weights = load_weights(self._tools.weights)
        embeddings = self._tools.embed([summary(skill.name, skill.description) for skill in skills])
        features = [extract(skill.name, skill.description, skill.body) for skill in skills]
        guesses = predict(weights, features, embeddings)
        vocabulary = weights["category"].vocabulary
        scans = self._tools.scan(skills) if self._tools.scan else map(scan_skill, skills)
        return [
            _verdict(
                skill,
                scan,
                guess,
                tags.keywords(skill.name, skill.description, seen.words, vocabulary),
            )
            for skill, scan, seen, guess in zip(skills, scans, features, guesses, strict=True)
        ]


def _verdict(skill: Skill, scan: Scan, guess: Prediction, keywords: list[str]) -> Verdict:
    flags = scan.flags
    risky = bool(flags) or scan.safety < _SAFE_FROM
    uncertain = guess.margin < CLOSE_CALL or min(guess.utility, guess.robustness) <= _POOR_UP_TO
    return Verdict(
        **vars(scan),
        judge=NAME,
        category=guess.category,
        tags=tags.merge(skill.tags, keywords, guess.category),
        utility=capped("utility", guess.utility, flags),
        robustness=capped("robustness", guess.robustness, flags),
        doubtful=risky or uncertain or _mostly_not_latin(skill.body),
    )


def _mostly_not_latin(text: str) -> bool:
    """The static rules know few phrases outside English, so their silence says less there."""
    return len(text.encode()) > _LATIN_BYTES_PER_CHAR * len(text)
