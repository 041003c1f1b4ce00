"""FAISS indexes over unit vectors: exact while that is cheap, approximate beyond."""

import math
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from skillmill.core.settings import Device

Vectors = NDArray[np.float32]
Index = Any
"""A `faiss.Index`. Its type stubs do not cover what a factory string builds."""

EXACT_UP_TO = 20_000
"""The most vectors in an exact index. One query scans them in a few milliseconds."""

ALL_PAIRS_UP_TO = 4_000
"""The same limit for `neighbours`, where an exact search costs the square of their number."""

_QUERY_PROBES = 64
_NEIGHBOUR_PROBES = 6
"""A near copy falls in the same list or the next, where a query's answers are scattered."""

_TRAINING_PER_LIST = 32


def build_index(vectors: Vectors, device: Device = "auto") -> Index:
    """Index vectors for inner-product search; the same vectors give the same index.

    A result's label is the vector's position, or -1 where there are too few to fill the answer.
    """
    return _build(vectors, device, _QUERY_PROBES if len(vectors) > EXACT_UP_TO else None)


def neighbours(
    vectors: Vectors, count: int, device: Device = "auto"
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return the cosines and positions of each vector's nearest, itself among them."""
    index = _build(vectors, device, _NEIGHBOUR_PROBES if len(vectors) > ALL_PAIRS_UP_TO else None)
    cosines, positions = index.search(vectors, count)
    return cosines, positions


def _build(vectors: Vectors, device: Device, probes: int | None) -> Index:
    count, width = vectors.shape
    if probes is None:
        index: Index = faiss.IndexFlatIP(width)
    else:
        # Inverted lists, unlike a graph, come out the same however many threads fill them.
        lists = round(2 * math.sqrt(count))
        index = faiss.index_factory(width, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid = 1
        index.cp.max_points_per_centroid = _TRAINING_PER_LIST
        index.nprobe = probes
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
