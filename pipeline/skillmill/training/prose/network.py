"""Fine-tunes the multilingual encoder, and writes it small enough to ship."""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from transformers import AutoModel, get_linear_schedule_with_warmup

from skillmill.core import progress
from skillmill.rules.safety.prose.encoder import MOST_TOKENS, Odds
from skillmill.training.prose.examples import DOUBTFUL, HARMFUL, STANCES, Example

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FROZEN_LAYERS = 4
"""With the word vectors, these keep the languages aligned that training hardly sees."""
_BATCH = 16
_SPECIAL_TOKENS = 4
_VOCABULARY = 48_000


class Reader(torch.nn.Module):
    """From tokens to `Odds`. Pooling by the maximum lets one clause speak for a passage."""

    def __init__(self) -> None:
        super().__init__()
        self.body: Any = AutoModel.from_pretrained(
            BASE, revision=_REVISION, add_pooling_layer=False
        ).eval()
        self.head = torch.nn.Linear(2 * self.body.config.hidden_size, len(Odds._fields))
        for part in (self.body.embeddings, self.body.encoder.layer[:_FROZEN_LAYERS]):
            part.requires_grad_(False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> Any:
        states = self.body(ids, attention_mask=mask).last_hidden_state
        if mask is None:
            return self.head(torch.cat([states.mean(1), states.amax(1)], 1))
        mask = mask[..., None]
        mean = (states * mask).sum(1) / mask.sum(1)
        return self.head(torch.cat([mean, states.masked_fill(~mask, -99).amax(1)], 1))


def small_vocabulary(texts: Iterable[str]) -> tuple[Tokenizer, list[int]]:
    """Keep the pieces that these texts use most, then the commonest of all the languages.

    Returns the tokenizer, and the number that each of its pieces has in the base model.
    """
    whole = Tokenizer.from_pretrained(BASE, revision=_REVISION)
    whole.no_padding()
    used = Counter(each for text in texts for each in set(whole.encode(text).ids))
    whole.enable_truncation(MOST_TOKENS)
    spec = json.loads(whole.to_str())
    pieces = spec["model"]["vocab"]
    ranked = sorted(
        range(_SPECIAL_TOKENS, len(pieces) - 1), key=lambda n: (-min(used[n], 3), -pieces[n][1])
    )
    kept = [*range(_SPECIAL_TOKENS), *sorted(ranked[:_VOCABULARY])]
    spec["model"]["vocab"] = [pieces[number] for number in kept]
    spec["added_tokens"] = []  # Or a skill that spells out "</s>" would end its own passage.
    return Tokenizer.from_str(json.dumps(spec)), kept


def new_reader(kept: Sequence[int]) -> Reader:
    torch.manual_seed(0)
    embeddings = (reader := Reader()).body.embeddings
    vectors = embeddings.word_embeddings.weight[list(kept)]
    embeddings.word_embeddings = torch.nn.Embedding.from_pretrained(vectors)
    return reader


def train(reader: Reader, tokenizer: Tokenizer, examples: Sequence[Example], rate: float) -> None:
    """Make one pass, in the given order but for batching passages of like length."""
    rows = [(tokenizer.encode(example.text).ids, _targets(example.label)) for example in examples]
    batches = []
    for start in range(0, len(rows), 40 * _BATCH):
        near = sorted(rows[start : start + 40 * _BATCH], key=lambda row: len(row[0]))
        cut = [near[at : at + _BATCH] for at in range(0, len(near), _BATCH)]
        batches += random.Random(start).sample(cut, len(cut))
    groups = [
        {"params": reader.body.parameters()},
        {"params": reader.head.parameters(), "lr": 10 * rate},
    ]
    optimizer = torch.optim.AdamW(groups, lr=rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 20, len(batches))
    for step, batch in enumerate(batches):
        ids = [torch.tensor(row[0]) for row in batch]
        padded = torch.nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=-1)
        with torch.autocast("cpu", torch.bfloat16):
            odds = reader(padded.abs(), padded >= 0).float()
        targets = torch.tensor([row[1] for row in batch])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            odds, targets.clamp(0.002, 0.995), weight=(targets >= 0).float()
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(reader.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 50 == 0:
            progress.note(f"step {step} of {len(batches)}: loss {loss.item():.3f}")


def _targets(label: str) -> tuple[float, ...]:
    """In the order of `Odds`, with -1 where the label says nothing."""
    if label in STANCES:
        return -1.0, -1.0, -1.0, float(label == "exhibit")
    if label in HARMFUL:
        return 1.0, float(label == "exfil"), float(label == "bypass"), -1.0
    return 0.8 if label == DOUBTFUL else 0.0, -1.0, -1.0, -1.0


def export(reader: Reader, tokenizer: Tokenizer, folder: Path) -> None:
    reader.body.set_attn_implementation("eager")
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    with tempfile.TemporaryDirectory() as scratch:
        torch.onnx.export(
            reader.eval(),
            (torch.ones(1, 9, dtype=torch.long),),
            floats := f"{scratch}/encoder.onnx",
            input_names=["ids"],
            dynamic_axes={"ids": {1: "tokens"}},
            dynamo=False,
        )
        # Seven bits keep the sums from overflowing on processors without VNNI.
        quantize_dynamic(
            floats,
            folder / "encoder.onnx",
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
