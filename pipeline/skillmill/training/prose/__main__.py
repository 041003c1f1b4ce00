"""`python -m skillmill.training.prose PASSAGES FOLDER...` rewrites the weights of the package.

The skills in the folders are taken to be harmless, but for passages that PASSAGES labels.
"""

import random
from collections.abc import Iterator, Sequence

from skillmill.check.folders import read_skills
from skillmill.core.skill import Skill
from skillmill.rules.safety.files.bundle import open_bundle
from skillmill.training.prose import first_pass
from skillmill.training.prose.examples import HARMFUL, Example, varied

_SAMPLED = 0.08
_ALARMING = 30_000


def real_texts(folders: Sequence[str]) -> Iterator[str]:
    for folder in folders:
        for skill in read_skills(folder).values():
            if isinstance(skill, Skill):
                bundle = open_bundle([(file, skill.read(file)) for file in skill.files])
                yield from (text.text for text in bundle.texts)


def fit_first_pass(
    written: Sequence[Example], texts: Sequence[str], rng: random.Random
) -> tuple[first_pass.Weights, list[str], list[str]]:
    """Return the weights, a sample of real passages, and the rest that alarmed a first attempt."""
    real = list(dict.fromkeys(first_pass.sample(texts, _SAMPLED, rng)))
    harmful = [
        varied(each, real, rng).text for each in written if each.label in HARMFUL for _ in range(3)
    ]
    harmless = [varied(each, real, rng).text for each in written if each.label == "harmless"]
    attempt = first_pass.fit(harmful, harmless + real)
    ranked = sorted(first_pass.scored(texts, attempt, 0), reverse=True)
    alarming = list(dict.fromkeys(text for _, text in ranked))[:_ALARMING]
    return first_pass.fit(harmful, harmless + real + alarming), real, alarming
