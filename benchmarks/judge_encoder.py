"""The embedded judge beside a fine-tuned encoder, on the labels that neither was fitted to.

    python benchmarks/judge_encoder.py large/repos
    python benchmarks/judge_encoder.py large/repos --bodies

The first reads what the embedding reads, so that the two could share one pass. The second also
reads the start of the body, for the skills that have a label of robustness. It needs torch.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from peers import fine_tuned

from skillmill.models.encoders import MAX_TOKENS, summary
from skillmill.rules.judge.models import TARGETS
from skillmill.rules.judge.weights import load_weights
from skillmill.training.fitting import SHARPNESS, Example, scores_of
from skillmill.training.judge import agreement
from skillmill.training.labels import Label, Texts, examples, read_labels, texts_in_folder

LABELS = Path(__file__).parent / "labels" / "judge"
COLUMNS = {"category": slice(-2), "utility": slice(-2, -1), "robustness": slice(-1, None)}
BODY_TOKENS = 256


def labelled(corpus: Path, *names: str) -> tuple[list[Label], Texts]:
    labels = [label for name in names for label in read_labels(LABELS / f"{name}.jsonl")]
    texts = texts_in_folder(corpus, labels)
    return [label for label in labels if (label.repo, label.path) in texts], texts


def inputs(labels: Sequence[Label], texts: Texts, *, bodies: bool) -> list[str]:
    skills = (texts[label.repo, label.path] for label in labels)
    return [f"{summary(*skill[:2])} [SEP] {skill[2] if bodies else ''}" for skill in skills]


def values(labels: Sequence[Label]) -> np.ndarray:
    return np.array([[label.values.get(target, np.nan) for target in TARGETS] for label in labels])


def report(tried: Sequence[Example], found: np.ndarray) -> None:
    for target, model in load_weights(None).items():
        rows = [row for row, example in enumerate(tried) if target in example.labels]
        own = [tried[row] for row in rows]
        ours = scores_of(model, own)
        theirs = found[rows, COLUMNS[target]] / (SHARPNESS if target == "category" else 1)
        judges = {"embedded": ours, "fine-tuned": theirs, "their mean": (ours + theirs) / 2}
        figures = (f"{name} {agreement(target, own, each):.3f}" for name, each in judges.items())
        print(f"{target}, {len(own):,} labels:", ", ".join(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="holds each labelled skill at REPO/PATH")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--bodies", action="store_true")
    args = parser.parse_args()

    known, texts = labelled(args.corpus, "main", "extra")
    known = [label for label in known if "robustness" in label.values or not args.bodies]
    aside = labelled(args.corpus, "aside")
    fitted, tried = (inputs(*each, bodies=args.bodies) for each in ((known, texts), aside))
    tokens = BODY_TOKENS if args.bodies else MAX_TOKENS
    found = fine_tuned.scores(args.model, tokens, args.epochs, fitted, values(known), tried)
    report(examples(*aside, None), found)


if __name__ == "__main__":
    main()
