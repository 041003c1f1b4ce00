"""A small encoder, fine-tuned on the judge's three questions at once."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from skillmill.core.rubric import CATEGORIES

BATCH = 32
_MEAN, _SPREAD = 6, 2


class Judge(torch.nn.Module):
    """Gives a score for each category, then utility and robustness."""

    def __init__(self, model: str) -> None:
        super().__init__()
        # So few passes need no dropout, which is slow on a CPU.
        self.encoder = AutoModel.from_pretrained(
            model, hidden_dropout_prob=0, attention_probs_dropout_prob=0
        )
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, len(CATEGORIES) + 2)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        mask = ids != self.encoder.config.pad_token_id
        states = self.encoder(ids, attention_mask=mask).last_hidden_state
        return self.head((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def scores(
    model: str,
    tokens: int,
    epochs: int,
    known: Sequence[str],
    labels: np.ndarray,
    tried: Sequence[str],
) -> np.ndarray:
    """Fit to rows of category, utility and robustness, NaN where unknown, and score `tried`."""
    torch.manual_seed(0)
    judge = Judge(model)
    tokenizer, chance = AutoTokenizer.from_pretrained(model), random.Random(0)
    encoded = tokenizer(
        [*known, *tried], truncation=True, max_length=tokens, padding=True, return_tensors="np"
    )
    ids, lengths = torch.tensor(encoded.input_ids), encoded.attention_mask.sum(1)
    wanted = torch.tensor(labels, dtype=torch.float32)

    steps = [rows for _ in range(epochs) for rows in _batches(lengths[: len(known)], chance)]
    parts = [{"params": part.parameters()} for part in (judge.encoder, judge.head)]
    optimiser = torch.optim.AdamW(parts, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [1e-4, 2e-3], len(steps), pct_start=0.06, anneal_strategy="linear"
    )
    for rows in tqdm(steps, mininterval=30):
        _loss(judge(ids[rows, : lengths[rows].max()]), wanted[rows]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()

    with torch.no_grad():
        found = torch.cat([judge(some) for some in ids[len(known) :].split(BATCH)])
    found[:, -2:] = found[:, -2:] * _SPREAD + _MEAN
    return found.numpy()


def _batches(lengths: np.ndarray, chance: random.Random) -> Iterator[list[int]]:
    """Texts of about one length go together, so that little is padding."""
    order = sorted(range(len(lengths)), key=lambda row: lengths[row] + chance.uniform(0, 12))
    starts = range(0, len(order), BATCH)
    return (order[start : start + BATCH] for start in chance.sample(starts, len(starts)))


def _loss(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    category = wanted[:, 0].nan_to_num(-100).long()
    wrong = torch.nn.functional.cross_entropy(
        found[:, :-2], category, label_smoothing=0.05, reduction="sum"
    )
    facets = (wanted[:, 1:] - _MEAN) / _SPREAD
    errors = (found[:, -2:] - facets.nan_to_num()) ** 2 * ~facets.isnan()
    return (wrong + errors[:, 0].sum() + 3 * errors[:, 1].sum()) / len(found)
