"""Embedding models: the default through ONNX Runtime, any other through sentence-transformers."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from skillmill.core.errors import UsageError
from skillmill.core.settings import PROFILE_MODELS, Device

# ONNX Runtime and the hub's client report on their use, unless told not to before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

Vectors = NDArray[np.float32]

DEFAULT_MODEL = PROFILE_MODELS["default"]
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"


@dataclass(frozen=True)
class ModelIdentity:
    """What decides a text's vector. Two encoders with equal identities are interchangeable."""

    name: str
    """The hub name, or a folder's last part: never a path of this machine."""
    revision: str
    precision: str
    dimensions: int


class Encoder(Protocol):
    identity: ModelIdentity

    def encode(self, texts: Sequence[str], max_tokens: int, *, query: bool = False) -> Vectors:
        """Return one unit vector per text, from its first `max_tokens` tokens."""
        ...


@functools.cache
def load_encoder(model: str = DEFAULT_MODEL, device: Device = "auto") -> Encoder:
    """Load a model, once per process."""
    if model == DEFAULT_MODEL and device != "auto":
        return load_encoder(model, "auto")
    with loading(f"embedding model {model}"):
        return _OnnxEncoder() if model == DEFAULT_MODEL else _TorchEncoder(model, device)


def default_encoder() -> Encoder:
    return load_encoder(DEFAULT_MODEL, "auto")


def import_sentence_transformers(purpose: str) -> Any:
    try:
        import sentence_transformers
    except ImportError:
        raise UsageError(f"{purpose} needs skillmill's `models` extra") from None
    return sentence_transformers


def cached_first(kind: Callable[..., Any], name: str, **options: Any) -> Any:
    """Load a model of sentence-transformers, asking the hub only if it is not all on this disk."""
    from huggingface_hub import try_to_load_from_cache

    # Without its modules.json, an encoder would load, but perhaps with the wrong pooling.
    needed = "modules.json" if kind.__name__ == "SentenceTransformer" else "config.json"
    hub_name = name if "/" in name else f"sentence-transformers/{name}"
    with suppress(Exception):
        if os.path.isdir(name) or try_to_load_from_cache(hub_name, needed):
            return kind(name, local_files_only=True, **options)
    return kind(name, **options)


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Turn a failure to load a model into one line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        # The hub's client, ONNX Runtime and torch share no base class for their failures.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise UsageError(f"cannot load the {what}: {cause}") from error


def onnx_session(path: str) -> Any:
    import onnxruntime

    # One thread each: two processes with one thread beat one process with two.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class _OnnxEncoder:
    def __init__(self) -> None:
        from tokenizers import Tokenizer

        self._session = onnx_session(_default_file("onnx/model_quantized.onnx"))
        self._tokenizer = Tokenizer.from_file(_default_file("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        width = self._session.get_outputs()[0].shape[-1]
        self.identity = ModelIdentity(DEFAULT_MODEL, _DEFAULT_REVISION, "int8", width)

    def encode(self, texts: Sequence[str], max_tokens: int, *, query: bool = False) -> Vectors:
        vectors = np.empty((len(texts), self.identity.dimensions), np.float32)
        # An int8 model scales its activations per batch, so only batches of one are reproducible.
        for position, text in enumerate(texts):
            *tokens, separator = self._tokenizer.encode(text[: max_tokens * 16]).ids
            ids = np.array([[*tokens[: max_tokens - 1], separator]], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            mean = self._session.run(None, inputs)[0][0].mean(axis=0)
            vectors[position] = mean / np.linalg.norm(mean)
        return vectors


def _default_file(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # `hf_hub_download` may ask the hub about other things even for a file that it has.
    cached = try_to_load_from_cache(DEFAULT_MODEL, name, revision=_DEFAULT_REVISION)
    if isinstance(cached, str):
        return cached
    return hf_hub_download(DEFAULT_MODEL, name, revision=_DEFAULT_REVISION)


class _TorchEncoder:
    def __init__(self, model: str, device: Device) -> None:
        library = import_sentence_transformers(f"the embedding model {model}")
        import torch

        self._gpu = device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not self._gpu:
            raise UsageError("the device cuda was asked for, but torch finds no GPU")
        self._model = cached_first(
            library.SentenceTransformer, model, device="cuda" if self._gpu else "cpu"
        )
        self._model.to(torch.float16 if self._gpu else torch.float32)
        self._window = self._model.max_seq_length
        self.identity = ModelIdentity(
            name=Path(model).resolve().name if Path(model).is_dir() else model,
            revision=_weights_digest(self._model),
            precision="float16" if self._gpu else "float32",
            dimensions=self._model.encode([""], show_progress_bar=False).shape[1],
        )

    def encode(self, texts: Sequence[str], max_tokens: int, *, query: bool = False) -> Vectors:
        self._model.max_seq_length = min(max_tokens, self._window or max_tokens)
        encode = self._model.encode_query if query else self._model.encode_document
        # Padding moves a vector's last bits. A CPU gains little from batches, so it stays exact.
        vectors = encode(
            list(texts),
            batch_size=128 if self._gpu else 1,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32).reshape(len(texts), self.identity.dimensions)


def _weights_digest(model: Any) -> str:
    """Identify weights from the hub and from a folder alike, at either precision."""
    hasher = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        flat = tensor.flatten()
        sample = flat[:: max(1, len(flat) // 4096)]
        hasher.update(name.encode() + sample.half().cpu().numpy().tobytes())
    return hasher.hexdigest()[:40]


MAX_TOKENS = 96
"""Of a summary. Time grows in line with tokens, and embedding is the largest part of a build."""


def summary(name: str, description: str) -> str:
    """The text that stands for a skill. Most bodies are far longer than a model's window."""
    return " ".join(f"{re.sub('[-_]', ' ', name)}. {description}".split())
