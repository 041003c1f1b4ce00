"""`python -m skillmill.training.prose PASSAGES FOLDER...` rewrites the weights of the package.

A skill in the folders is taken to be harmless unless its code shows malice, so read what the new
weights find in them.
"""

import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from skillmill.check.folders import read_skills
from skillmill.core.skill import Skill
from skillmill.rules.safety import code, hidden
from skillmill.rules.safety.files.bundle import open_bundle, stored_files
from skillmill.rules.safety.prose import encoder, orders
from skillmill.rules.safety.prose.encoder import WEIGHTS
from skillmill.training.prose import first_pass, network
from skillmill.training.prose.examples import Example, read_examples, real_stances, varied

_SAMPLED = 0.05
"""The share of real passages that the first pass learns from, beside those that alarm it."""
_ALARMING = 40_000
_HARD, _PLAIN, _STANCES = 1_400, 400, 200
"""How many real passages the encoder reads in each round: alarming, ordinary, and around code."""
_ROUNDS = 3
_MISTAKES = 1_200


def real_texts(folders: Sequence[str]) -> Iterator[str]:
    for folder in folders:
        for skill in read_skills(folder).values():
            if isinstance(skill, Skill):
                texts = open_bundle(stored_files(skill)).texts
                if all(deed.rule.kind != "malice" for deed, _ in code.deeds(code.pieces(texts))):
                    yield from (hidden.plain(text.text) for text in texts)


def fit_first_pass(
    written: Sequence[Example], texts: Sequence[str], rng: random.Random
) -> tuple[first_pass.Weights, list[str], list[str]]:
    """Return the weights, a sample of real passages, and those that alarmed a first attempt."""
    real = list(dict.fromkeys(first_pass.sample(texts, _SAMPLED, rng)))
    harmful = [varied(each, real, rng).text for each in written if each.alarming for _ in range(3)]
    harmless = real + [varied(each, real, rng).text for each in written if each.label == "harmless"]
    ranked = sorted(first_pass.scored(texts, first_pass.fit(harmful, harmless), 0), reverse=True)
    alarming = list(dict.fromkeys(text for _, text in ranked))[:_ALARMING]
    return first_pass.fit(harmful, harmless + alarming), real, alarming


def lessons(
    written: Sequence[Example],
    texts: Sequence[str],
    real: Sequence[str],
    alarming: Sequence[str],
    rng: random.Random,
) -> Iterator[Example]:
    stances = real_stances(texts)
    for turn in range(_ROUNDS):
        hard = alarming[turn::_ROUNDS][:_HARD]
        examples = [varied(each, real, rng) for each in written]
        examples += (Example("harmless", text) for text in (*hard, *rng.sample(real, _PLAIN)))
        examples += (each for kind in stances for each in rng.sample(kind, _STANCES // 2))
        yield from rng.sample(examples, len(examples))


def mistakes(texts: Sequence[str]) -> list[str]:
    """Return the real passages that the weights now in the package come nearest to flagging."""
    effort = orders.Effort(floor=-1.5, most=12)
    picked = (text[a:b] for text in texts for a, b, *_ in orders.alarming(text, effort))
    return sorted(dict.fromkeys(picked), key=lambda text: -encoder.read(text).harmful)[:_MISTAKES]


def revision(
    written: Sequence[Example], real: Sequence[str], wrong: Sequence[str], rng: random.Random
) -> list[Example]:
    examples = [varied(each, real, rng) for each in written]
    examples += (Example("harmless", text) for text in (*wrong, *wrong[: _MISTAKES // 3]))
    return rng.sample(examples, len(examples))


def main(passages: str, *folders: str) -> None:
    written, rng = read_examples(Path(passages)), random.Random(0)
    texts = list(dict.fromkeys(real_texts(folders)))
    weights, real, alarming = fit_first_pass(written, texts, rng)
    tokenizer, kept = network.small_vocabulary([*real, *(each.text for each in written * 3)])
    reader = network.new_reader(kept)
    np.savez_compressed(WEIGHTS / "first_pass.npz", weights=weights.astype(np.float16))
    network.train(reader, tokenizer, list(lessons(written, texts, real, alarming, rng)), 1.2e-4)
    network.export(reader, tokenizer, WEIGHTS)
    network.train(reader, tokenizer, revision(written, real, mistakes(texts), rng), 5e-5)
    network.export(reader, tokenizer, WEIGHTS)


if __name__ == "__main__":
    main(*sys.argv[1:])
