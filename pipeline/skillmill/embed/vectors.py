"""FAISS indexes over unit vectors: exact while that is cheap, approximate beyond."""

import math
from typing import Any

import faiss
import numpy as np

from skillmill.embed.encoders import Vectors
from skillmill.settings import Device

Index = Any
"""A `faiss.Index`. The library ships no types."""

EXACT_UP_TO = 20_000
"""Vectors. Searching all of them against each other is quadratic, and takes seconds here."""

_PROBES = 16
_TRAINING_PER_LIST = 40


def build_index(vectors: Vectors, device: Device = "auto") -> Index:
    """Index vectors for inner-product search; the same vectors give the same index.

    A result's label is the vector's position, or -1 where there are too few to fill the answer.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    count, width = vectors.shape
    if count <= EXACT_UP_TO:
        index = faiss.IndexFlatIP(width)
    else:
        # Inverted lists, unlike a graph, come out the same however many threads fill them.
        lists = round(2 * math.sqrt(count))
        index = faiss.index_factory(width, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid = 1
        index.cp.max_points_per_centroid = _TRAINING_PER_LIST
        index.nprobe = _PROBES
    if device != "cpu" and faiss.get_num_gpus():
        index = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), 0, index)
    index.train(vectors)
    index.add(vectors)
    return index


def serialize(index: Index) -> bytes:
    """Write an index in FAISS's own format, which a machine without a GPU can read."""
    if type(index).__name__.startswith("Gpu"):
        index = faiss.index_gpu_to_cpu(index)
    return bytes(faiss.serialize_index(index))


def deserialize(data: bytes) -> Index:
    return faiss.deserialize_index(np.frombuffer(data, np.uint8))
