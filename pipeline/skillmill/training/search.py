"""Fine-tune the encoder or the reranker, and measure it before and after on held-out skills."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.models.encoders import MAX_TOKENS, import_sentence_transformers
from skillmill.search.catalog import Catalog
from skillmill.search.metrics import Figure, Scores, compare, measure
from skillmill.search.rerank import PAIR_TOKENS, load_model, skill_text
from skillmill.training.synthetic import Example, plain

TRAINABLE_DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
"""The weights that the default int8 model was made from."""

_TRAINING_NEGATIVES = 2


@dataclass(frozen=True)
class Recipe:
    base: str
    epochs: float
    batch_size: int
    learning_rate: float


Examples = Callable[[], tuple[list[Example], list[Example]]]
"""Makes the training and held-out examples, which is slow and may cost money."""


def train_encoder(examples: Examples, recipe: Recipe, to: Path) -> list[Figure]:
    """Pull each task towards its skill's summary, away from a mined negative and the batch."""
    library = _ready(to)
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    model = load_model(library.SentenceTransformer, recipe.base)
    training, held_out = _enough(*examples())
    columns = {
        "query": [example.task for example in training],
        "skill": [example.skill.summary for example in training],
        "negative": [example.negatives[0].summary for example in training],
    }
    pool = list(dict.fromkeys(s for each in held_out for s in (each.skill, *each.negatives)))

    def evaluate() -> list[Scores]:
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        tasks = model.encode_query([example.task for example in held_out], **options)
        skills = model.encode_document([skill.summary for skill in pool], **options)
        return [
            _measure(skills @ task, pool.index(example.skill))
            for example, task in zip(held_out, tasks, strict=True)
        ]

    # A model that prefixes its queries must be trained as `search` will call it.
    query, document = (model.prompts.get(role) or "" for role in ("query", "document"))
    # A build embeds only this much of a summary, and one long text would pad its whole batch.
    window, model.max_seq_length = model.max_seq_length, min(model.max_seq_length, MAX_TOKENS)
    before = evaluate()
    _fit(
        library.SentenceTransformerTrainer,
        library.SentenceTransformerTrainingArguments,
        MultipleNegativesRankingLoss(model),
        columns,
        recipe,
        batch_sampler="no_duplicates",
        prompts={"query": query, "skill": document, "negative": document},
    )
    after = evaluate()
    model.max_seq_length = window
    _save(model, to)
    return compare({"base": before, "tuned": after})


def train_reranker(catalog: Catalog, examples: Examples, recipe: Recipe, to: Path) -> list[Figure]:
    """Teach the cross-encoder to tell each task's skill from those that search confuses with it."""
    library = _ready(to)
    import torch
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss

    model = load_model(library.CrossEncoder, recipe.base, max_length=PAIR_TOKENS)
    training, held_out = _enough(*examples())
    ids = list({s.skill_id for each in training + held_out for s in (each.skill, *each.negatives)})
    body_of = dict(zip(ids, map(plain, catalog.bodies(ids)), strict=True))

    def pairs(example: Example, negatives: int | None = None) -> list[tuple[str, str]]:
        # A derived task is a paragraph of its skill, and finding that again would teach nothing.
        return [
            (example.task, skill_text(skill, body_of[skill.skill_id].replace(example.task, "")))
            for skill in (example.skill, *example.negatives[:negatives])
        ]

    def evaluate() -> list[Scores]:
        return [
            _measure(model.predict(pairs(each), show_progress_bar=False), 0) for each in held_out
        ]

    labelled = [
        (*pair, float(place == 0))
        for example in training
        for place, pair in enumerate(pairs(example, _TRAINING_NEGATIVES))
    ]
    before = evaluate()
    _fit(
        library.CrossEncoderTrainer,
        library.CrossEncoderTrainingArguments,
        BinaryCrossEntropyLoss(model, pos_weight=torch.tensor(float(_TRAINING_NEGATIVES))),
        dict(zip(("query", "skill", "label"), zip(*labelled, strict=True), strict=True)),
        recipe,
    )
    _save(model, to)
    return compare({"base": before, "tuned": evaluate()})


def _ready(to: Path) -> Any:
    if to.exists() and any(to.iterdir()):
        raise UsageError(f"{to} is not empty: a release may depend on a model there")
    library = import_sentence_transformers("training")
    to.mkdir(parents=True, exist_ok=True)
    return library


def _enough(
    training: list[Example], held_out: list[Example]
) -> tuple[list[Example], list[Example]]:
    sizes = f"{len(training):,} tasks to train on and {len(held_out):,} held out"
    if len(training) < 2 or not held_out:
        raise UsageError(f"there are too few skills to train on: they give {sizes}")
    progress.note(sizes)
    return training, held_out


def _fit(
    trainer: Any,
    arguments: Any,
    loss: Any,
    columns: Mapping[str, Sequence[Any]],
    recipe: Recipe,
    **options: Any,
) -> None:
    import torch
    from datasets import Dataset

    # The trainer prints its log, and standard output is for results.
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        settings = arguments(
            output_dir=scratch,
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            warmup_steps=0.1,
            seed=0,
            save_strategy="no",
            report_to="none",
            disable_tqdm=not sys.stderr.isatty(),
            dataloader_pin_memory=torch.cuda.is_available(),
            **options,
        )
        dataset = Dataset.from_dict({name: list(values) for name, values in columns.items()})
        trainer(model=loss.model, args=settings, train_dataset=dataset, loss=loss).train()


def _save(model: Any, to: Path) -> None:
    try:
        # The generated card would quote training examples: skills' text without its licence.
        model.save(str(to), create_model_card=False)
    except BaseException:
        shutil.rmtree(to, ignore_errors=True)
        raise


def _measure(scores: Any, right: int) -> Scores:
    """A tie counts against the right skill."""
    ahead = int(np.sum(scores >= scores[right])) - 1
    return measure([False] * ahead + [True], 1)
