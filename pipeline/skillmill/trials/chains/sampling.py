"""Which questions follow which. A draw is seeded by its place, so asking for more only adds."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import quantiles

from skillmill.trials.chains.entropy import Scale
from skillmill.trials.chains.questions import LEVELS, LONGEST, Chain, Question

_LENGTHS = range(2, LONGEST + 1)
_DRAWS = 1000
"""So many chains set the levels' bounds, and so many are tried to find one of a level."""


class _Pool:
    """Each domain is drawn as often as any other, and so is each label within it."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.domains: dict[str, dict[str, list[Question]]] = defaultdict(lambda: defaultdict(list))
        for question in sorted(questions, key=lambda it: (it.domain, it.label, it.id)):
            self.domains[question.domain][question.label].append(question)

    def draw(self, domain: str, rng: random.Random) -> Question:
        return rng.choice(rng.choice(list(self.domains[domain].values())))

    def walk(self, length: int, rng: random.Random) -> list[Question]:
        steps: list[Question] = []
        while len(steps) < length:
            others = [name for name in self.domains if not steps or name != steps[-1].domain]
            steps.append(self.draw(rng.choice(others), rng))
        return steps


def pairs(questions: Sequence[Question], count: int) -> list[Chain]:
    """Draw `count` switches from each label to each other domain, and as many back.

    That is the domain shortcut: it takes far fewer trials than every pair of labels would.
    """
    pool, drawn = _Pool(questions), []
    for number in range(count):
        for domain, labels in pool.domains.items():
            for label, own in labels.items():
                for other in sorted(pool.domains.keys() - {domain}):
                    rng = random.Random(f"{label} {other} {number}")
                    drawn.append(Chain.of([rng.choice(own), pool.draw(other, rng)]))
                    drawn.append(Chain.of([pool.draw(other, rng), rng.choice(own)]))
    return list({pair.id: pair for pair in drawn}.values())


def chains(questions: Sequence[Question], scale: Scale, count: int) -> list[Chain]:
    """Draw up to `count` chains a level. A level is a third of all chains, by their entropy.

    Every level goes through the same lengths, so that a high one is not also a long one.
    """
    drawn = _at_levels(_Pool(questions), scale, count)
    return list({chain.id: chain for chain in drawn}.values())


def _at_levels(pool: _Pool, scale: Scale, count: int) -> Iterator[Chain]:
    def entropy(steps: Sequence[Question]) -> float:
        return scale.entropy([step.label for step in steps])

    rng = random.Random("bounds")
    usual = [entropy(pool.walk(rng.choice(_LENGTHS), rng)) for _ in range(_DRAWS)]
    bounds = [0, *(round(cut, 6) for cut in quantiles(usual, n=len(LEVELS))), float("inf")]
    for number in range(count):
        for level, low, high in zip(LEVELS, bounds, bounds[1:], strict=False):
            rng = random.Random(f"{level} {number}")
            for _ in range(_DRAWS):
                steps = pool.walk(_LENGTHS[number % len(_LENGTHS)], rng)
                if len({step.id for step in steps}) == len(steps) and low <= entropy(steps) <= high:
                    yield Chain.of(steps, level=level, entropy=entropy(steps))
                    break
