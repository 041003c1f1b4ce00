"""Measure the safety score against labels, in folds that each hold out whole repositories.

    python benchmarks/safety_score.py CORPUS

CORPUS holds each labelled SKILL.md as REPO/PATH. The labels of `facets.jsonl` and
`safety-extra.jsonl` were given to whole bodies, and those of `safety.jsonl` to digests.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from skillmill.core.records import File
from skillmill.rules.safety.analysis import analyse
from skillmill.rules.safety.score.estimate import HIGHEST
from skillmill.training.safety_score import held_out_models, read_examples

LABELS = Path(__file__).parent / "labels"


def cap(text: str) -> int:
    data = text.encode()
    findings = analyse([(File("SKILL.md", "", len(data), 0o100644), data)]).findings
    return min((finding.safety for finding in findings), default=HIGHEST)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    sets = {
        name: list(read_examples(corpus, LABELS / f"{name}.jsonl"))
        for name in ("facets", "safety", "safety-extra")
    }
    models = held_out_models([example for examples in sets.values() for example in examples])
    for name, examples in sets.items():
        labels = np.array([example.safety for example in examples])
        alone = np.array([models[example.repo].score(example.features) for example in examples])
        capped = np.minimum(alone, [cap(example.text) for example in examples])
        for stage, scores in (("estimate", alone), ("with caps", capped)):
            print(
                f"{name}, {len(labels)} labels, {stage}: "
                f"Spearman {spearmanr(labels, scores)[0]:.3f}, "
                f"within one point {np.mean(abs(labels - scores) <= 1):.1%}"
            )


if __name__ == "__main__":
    main()
