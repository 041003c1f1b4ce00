"""All that dedup keeps of a skill: about 4 kB, which depend on no other skill and are cached."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skillmill.core import words
from skillmill.core.words import Hashes, Words
from skillmill.stages.dedup import minhash

SHINGLE_WORDS = 4

SAMPLE_SIZE = 256
PADDING = np.uint32(2**32 - 1)
VOCABULARY_SIZE = 2**22
WORDING_SIZE = 256
LETTERS_SIZE = 128

SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "linked_owners": pa.list_(pa.string()),  # whose repositories it links to
        "name_key": pa.uint64(),  # equal where the words are, whatever their case and punctuation
        "description_key": pa.uint64(),
        "name_words": pa.binary(),  # int32
        "description_words": pa.binary(),  # int32
        "declared": pa.binary(),  # int32: words of the name that only the description repeats
        "bands": pa.binary(),  # uint32: a hash of each band of the shingles' MinHash
        "sample": pa.binary(),  # uint32: the smallest shingle hashes, in order, then padding
        "in_prose": pa.binary(),  # bool: which of the sample occur outside code and addresses
        "letters": pa.binary(),  # float16: how often it uses which letters beyond ASCII
        "wording": pa.binary(),  # int8: how often the prose uses which words, as a direction
        "length": pa.uint32(),  # in words
        "title": pa.binary(),  # int32: the distinct words of the first heading, in order
        "vocabulary": pa.binary(),  # int32: the distinct words, in order
        "counts": pa.binary(),  # uint8: how often each of them occurs
    }
)

_Integer = TypeVar("_Integer", bound=np.integer)

_OWNER = re.compile(
    r"(?:github(?:usercontent)?\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/([\w-]+)"
)
_SERIAL = re.compile(r"[A-Za-z0-9]*\d[A-Za-z0-9]*")
_ADDRESS = re.compile(r"://[^\s)>]+")
_FENCE = re.compile(r"\n[ \t]*(?:```|~~~)")
_TITLE = re.compile(r"^#{1,2} .{1,120}", re.MULTILINE)
_TITLE_WITHIN = 1000


def sketch_all(keys: Sequence[str], skills: Iterable[tuple[str, str, str, str | None]]) -> pa.Table:
    """Each skill is a name, a description, a body and the front matter."""
    records: list[dict[str, Any]] = [
        {"key": key} | _sketch(*skill) for key, skill in zip(keys, skills, strict=True)
    ]
    bands = minhash.bands(b"".join(record["minhash"] for record in records))
    for record, hashes in zip(records, bands, strict=True):
        record["bands"] = hashes.tobytes()
    return pa.Table.from_pylist(records, SCHEMA)


def word_ids(hashes: Hashes) -> NDArray[np.int32]:
    """Number words as the columns of a sparse matrix."""
    return (hashes % VOCABULARY_SIZE).astype(np.int32)


def _sketch(name: str, description: str, body: str, front_matter: str | None) -> dict[str, Any]:
    text = words.fold(body)
    found = words.split(text)
    runs = words.runs(found.hashes, SHINGLE_WORDS).astype(np.uint32)
    shingles = _counted(runs)[0]
    sample = np.full(SAMPLE_SIZE, PADDING)
    sample[: len(shingles)] = shingles[:SAMPLE_SIZE]

    addresses = list(_ADDRESS.finditer(text))
    in_code = _within(found, [fence.start() for fence in _FENCE.finditer(text)])
    in_address = _within(found, [end for address in addresses for end in address.span()])
    written = runs[~(in_code | in_address)[: len(runs)] & (runs <= sample[-1])]
    in_prose = np.zeros(SAMPLE_SIZE, bool)
    in_prose[np.searchsorted(sample, written)] = True

    ids = word_ids(found.hashes)
    vocabulary, counts = _counted(ids)
    title = _TITLE.search(text, 0, _TITLE_WITHIN)
    first, last = np.searchsorted(found.starts, title.span() if title else (0, 0))
    named, subject, described = (
        words.split(words.fold(head)).hashes for head in (name, _SERIAL.sub("", name), description)
    )
    repeated = set(word_ids(subject).tolist()).intersection(word_ids(described).tolist())
    links = " ".join([(front_matter or "").lower(), *(address[0] for address in addresses)])
    arrays = {
        "name_words": word_ids(named),
        "description_words": word_ids(described),
        "declared": np.array(
            [word for word in sorted(repeated) if word not in vocabulary], np.int32
        ),
        "sample": sample,
        "in_prose": in_prose,
        "letters": _letters(text, len(ids)),
        "wording": _wording(found.hashes if in_code.all() else found.hashes[~in_code]),
        "title": _counted(ids[first:last])[0],
        "vocabulary": vocabulary,
        "counts": np.minimum(counts, 255).astype(np.uint8),
    }
    return {field: array.tobytes() for field, array in arrays.items()} | {
        "minhash": minhash.signature(shingles),
        "linked_owners": sorted(set(_OWNER.findall(links))),
        "name_key": int(named.sum()),
        "description_key": int(described.sum()),
        "length": len(ids),
    }


def _counted(values: NDArray[_Integer]) -> tuple[NDArray[_Integer], NDArray[np.intp]]:
    """As `np.unique` with counts, which takes twice as long on arrays this short."""
    ordered = np.sort(values)
    is_edge = np.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    (edges,) = is_edge.nonzero()
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def _within(found: Words, ends: list[int]) -> NDArray[np.bool_]:
    """Whether each word lies in a span. The spans' starts and ends take turns."""
    flips = np.zeros(len(found.starts) + 1, bool)
    np.logical_xor.at(flips, found.starts.searchsorted(ends), True)
    return np.logical_xor.accumulate(flips[:-1])


def _wording(prose: Hashes) -> NDArray[np.int8]:
    """Project the words outside code blocks, which are what a translation changes."""
    vector = _projected(*_counted(prose), WORDING_SIZE)
    scaled: NDArray[np.int8] = np.rint(vector * 127 / np.abs(vector).max(initial=1)).astype(np.int8)
    return scaled


def _letters(text: str, length: int) -> NDArray[np.float16]:
    """The square of this vector's length is about the number of such letters for each word."""
    if text.isascii():
        return np.zeros(LETTERS_SIZE, np.float16)
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    codes, counts = _counted(codes[codes > 127])
    shares = counts * np.char.isalpha(codes.view("U1")) / max(length, 1)
    vector = _projected(words.scramble(codes.astype(np.uint64)), shares, LETTERS_SIZE)
    return vector.astype(np.float16)


def _projected(hashes: Hashes, counts: NDArray[np.number], size: int) -> NDArray[np.float64]:
    """Fold the roots of the counts into a short vector, which keeps distances and angles."""
    signed = np.where(hashes >> 63, 1, -1) * np.sqrt(counts)
    return np.asarray(np.bincount((hashes % size).astype(np.intp), signed, size), np.float64)
