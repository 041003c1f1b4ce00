"""What a key says of itself: whether a machine drew it at random, and whether it is well formed."""

import base64
import binascii
import itertools
import json
import re
from typing import Literal

Level = Literal["real", "possible", "none"]

_BYTES_EXAMINED = 64
_PLACEHOLDER = re.compile(
    rb"example|sample|your|xxxx|placeholder|dummy|fake|redacted|changeme|replace|insert|secret"
    rb"|passw|p[@4]ss|p%40ss|s3cret|token|test|here|made_?up|abc123|a1b2c3|1a2b3c|deadbeef"
    rb"|qwert|asdf|(.)\1{5}",
    re.IGNORECASE,
)
_PREFIX = re.compile(rb"(?:[a-z][a-z0-9]{1,11}[_-]){1,3}(?=.{20})|0x")
_AWS_KEY_ID = re.compile(rb"[A-Z2-7]{16}")
_TEXT = re.compile(rb"[ -~]{12,}\n?")
_FEWEST_DISTINCT = 9
_FEWEST_IN_ORDER, _MOST_IN_ORDER = 7, 0.45
# How often a random key switches between digits, capitals and small letters, by its alphabet.
_SWITCHES_IN_ONE_CASE, _SWITCHES_IN_MIXED, _SWITCHES_IN_LETTERS = 0.1, 0.27, 0.3
_WORDS = re.compile(rb"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?=[_-])|(?<=[_-])[A-Z]{3,}")
_VOWELS = frozenset(b"aeiouAEIOU")

# The first characters of samples that their vendors publish: Svix, Stripe, jwt.io, Hardhat (three
# accounts), the emulators of Azure Storage and Cosmos DB, and the examples of RFC 6749.
_SAMPLES = (
    *(b"MfKQ9r8GKYqrTw", b"4eC39HqLyjWD", b"SflKxwRJSMeK", b"ac0974bec39a", b"59c6995e998f"),
    *(b"5de4111afa1a", b"Eby8vdM02xNO", b"C2y6yDjf5/R+", b"2YotnFZFEjr1", b"7Fjfp0ZBr1Kt"),
)
_NOT_BASE64 = re.compile(rb"\\[rn]|[^\w+/]")
_SHORT_LIFE = 31 * 24 * 3600


def _unbase64(text: bytes) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + b"==")
    except binascii.Error:
        return b""


def is_placeholder(secret: bytes) -> bool:
    return _PLACEHOLDER.search(secret[:_BYTES_EXAMINED]) is not None


def looks_random(secret: bytes) -> bool:
    """Tell a key that a machine drew from a placeholder, a name, or one that somebody typed."""
    if is_placeholder(secret):
        return False
    prefix = _PREFIX.match(secret)
    secret = secret[prefix.end() if prefix else 0 :][:_BYTES_EXAMINED]
    if secret.startswith(_SAMPLES) or len(set(secret)) < _FEWEST_DISTINCT:
        return False
    if _TEXT.fullmatch(_unbase64(secret)) or _is_in_order(secret) or _is_words(secret):
        return False
    kinds = [(chr(byte).isdigit(), chr(byte).isupper()) for byte in secret]
    switches = sum(a != b for a, b in itertools.pairwise(kinds)) / (len(secret) - 1)
    if _AWS_KEY_ID.fullmatch(secret):
        return True
    if not re.search(rb"\d", secret):
        return switches >= _SWITCHES_IN_LETTERS
    one_case = secret.isalnum() and (secret.isupper() or secret.islower())
    return switches >= (_SWITCHES_IN_ONE_CASE if one_case else _SWITCHES_IN_MIXED)


def _is_in_order(secret: bytes) -> bool:
    """Whether its letters or its digits count upwards, as in `Ab12Cd34Ef56`."""
    for others in (rb"[^a-z]", rb"\D"):
        run = re.sub(others, b"", secret.lower())
        steps = sum(b - a == 1 for a, b in itertools.pairwise(run))
        if steps >= max(_FEWEST_IN_ORDER, _MOST_IN_ORDER * len(run)):
            return True
    return False


def _is_words(secret: bytes) -> bool:
    words = [word for word in _WORDS.findall(secret) if not _VOWELS.isdisjoint(word)]
    spoken = b"".join(words)
    vowels = sum(byte in _VOWELS for byte in spoken)
    return len(spoken) > 0.7 * len(secret) and vowels > len(spoken) / 4


def of_private_key(block: bytes, body: bytes) -> Level:
    """A key is real if it is whole and has no passphrase."""
    data = _unbase64(_NOT_BASE64.sub(b"", body))
    if b"ENCRYPTED" in block[:100] or b"PGP" in block[:20]:
        return "possible" if len(data) > 100 else "none"
    if data.startswith(b"openssh-key-v1\0"):
        return "none" if len(data) < 200 else "real" if data[19:23] == b"none" else "possible"
    if len(data) < 48 or data[0] != 0x30:
        return "none"
    # DER starts with its own length: in one byte, or in as many as that byte says.
    count = max(0, data[1] - 0x80)
    length = int.from_bytes(data[2 : 2 + count]) if count else data[1]
    return "real" if len(data) == 2 + count + length else "none"


def of_signed_token(token: bytes) -> Level:
    """Judge a JSON Web Token by its claims, and without the clock, so that a build repeats."""
    try:
        claims = json.loads(_unbase64(token.split(b".")[1]))
    except (ValueError, RecursionError):
        return "none"
    match claims:
        case {"role": "anon"} | {"iss": "supabase-demo"} | {"sub": "1234567890"}:
            return "none"
        case {"role": "service_role", "ref": str()}:
            return "real"
        case {"exp": int(end), "iat": int(start)} if end - start <= _SHORT_LIFE:
            return "none"
    made_up = re.search(r"(?i)example\.(?:com|org)|j(?:ohn|ane)[ ._]?doe", json.dumps(claims))
    return "none" if made_up else "possible"
