"""Keys are drawn here from a seed, so that no file holds one."""

import base64
import json
import random
import string

import pytest

from skillmill.rules.safety import keys
from skillmill.rules.safety.credentials import REDACTED, deeds, redact
from skillmill.rules.safety.files.bundle import Text

BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
HEX, BASE32 = "0123456789abcdef", string.ascii_uppercase + "234567"


def drawn(length, alphabet=BASE62, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def private_key(length=135, line_end="\n"):
    body = base64.b64encode(b"\x30\x81\x87" + random.Random(1).randbytes(length)).decode()
    lines = [body[at : at + 64] for at in range(0, len(body), 64)]
    return line_end.join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])


def signed(**claims):
    parts = [base64.urlsafe_b64encode(json.dumps(p).encode()) for p in ({"alg": "HS256"}, claims)]
    return ".".join(part.decode().rstrip("=") for part in parts) + "." + drawn(43)


def found(text, name="SKILL.md"):
    return list(deeds(Text(name, name, "prose", f"First line.\n{text}\n")))


REAL = [
    f"AKIA{drawn(16, BASE32)}",
    f"ghp_{drawn(36)}",
    f"npm_{drawn(36)}",
    f'API_KEY = "sk-proj-{drawn(156)}"',
    f"sk-ant-api03-{drawn(93)}AA",
    f"sk-{drawn(32, HEX)}",
    f"hf_{drawn(34, string.ascii_letters)}",
    f"sk_live_{drawn(24)}",
    f"xoxb-{drawn(12, string.digits)}-{drawn(13, string.digits)}-{drawn(24)}",
    f"https://hooks.slack.com/services/T0{drawn(9, BASE32)}/B0{drawn(9, BASE32)}/{drawn(24)}",
    f"7294018365:AA{drawn(33)}",
    f"latestKey = 'AIzaSy{drawn(33)}'",
    f"SG.{drawn(22)}.{drawn(43)}.",
    private_key(),
    private_key(line_end="\\n"),
    signed(role="service_role", ref="qhzkd"),
]
POSSIBLE = [
    f"client_secret = '{drawn(32)}'",
    f'KEY="${{SHOP_API_KEY:-{drawn(40, HEX)}}}"',
    f"PRIVATE_KEY=0x{drawn(64, HEX)}",
    f"Authorization: Bearer {drawn(40)}",
    f"postgres://app:{drawn(20)}@db.corp.invalid/app",
    f"sk_live_{drawn(22)}",
    f"GOCSPX-{drawn(28)}",
    f"whsec_{drawn(32)}",
    f"TEST_KEY = 'sk_live_{drawn(24)}'",
    signed(sub="u81", iat=0, exp=10**9),
]
NO_SECRET = [
    f"TEST_SECRET = '{drawn(32)}'",
    f"const testPrivateKey = `{private_key()}`",
    private_key(length=60),
    f"Example: whsec_{drawn(32)}",
    f"apiKey: 'AIzaSy{drawn(33)}',\nauthDomain: 'shop.invalid'",
    f"NEXT_PUBLIC_API_KEY={drawn(32)}",
    f"api_key: phc_{drawn(43)}",
    f"https://files.invalid/a?X-Amz-Credential=AKIA{drawn(16, BASE32)}",
    f"postgres://app:{drawn(20)}@localhost/app",
    signed(role="anon", ref="qhzkd"),
    signed(sub="u81", iat=0, exp=3600),
]
MADE_UP = [
    "AKIAIOSFODNN7EXAMPLE",
    f"ghp_{'x' * 36}",
    f"sk-{string.ascii_letters[:48]}",
    "sk-proj-Ab12_Cd34-Ef56Gh78Ij90Kl12Mn34Op56Qr78St90Uv",
    f"whsec_{base64.b64encode(b'our own signing phrase').decode()}",
    "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc",
    "password = ReadFromTheVaultAtStartUp",
    "api_key: load_from_settings_v2_or_else",
    f"SELL_TOKEN=0x{drawn(40, HEX)}",
]


def short(text):
    return text[:16]


@pytest.mark.parametrize("text", REAL, ids=short)
def test_a_real_key_is_malice(text):
    (deed,) = found(text)
    assert (deed.rule.kind, deed.rule.flag, deed.line) == ("malice", "secret_leak", 2)


@pytest.mark.parametrize("text", POSSIBLE, ids=short)
def test_a_random_value_is_a_doubt(text):
    assert [deed.rule.kind for deed in found(text)] == ["doubt"]


@pytest.mark.parametrize("text", NO_SECRET + MADE_UP, ids=short)
def test_other_keys_are_nothing(text):
    assert found(text) == []


def test_in_a_test_file_only_a_vendors_key_counts():
    assert found(private_key(), "tests/keys.py") == []
    assert [deed.rule.kind for deed in found(REAL[1], "a.test.js")] == ["doubt"]


def test_both_levels_are_redacted_and_placeholders_are_not():
    for text in REAL + POSSIBLE:
        masked = redact(text)
        assert REDACTED in masked
        assert masked.count("\n") == text.count("\n")
        assert found(masked) == []
    assert redact(f"a ghp_{drawn(36)} b") == f"a ghp_{REDACTED} b"
    assert redact(private_key(line_end=" ")).split("-----")[2].strip() == REDACTED
    assert [redact(text) for text in MADE_UP[:2]] == MADE_UP[:2]
    assert redact(f"sk-{string.ascii_letters[:48]}") == f"sk-{REDACTED}"


@pytest.mark.parametrize(
    ("length", "alphabet"),
    [(16, BASE32), (24, BASE62), (32, HEX), (34, string.ascii_letters), (95, BASE62 + "-_")],
)
def test_nearly_every_random_key_looks_random(length, alphabet):
    passed = sum(keys.looks_random(drawn(length, alphabet, seed).encode()) for seed in range(1000))
    assert passed >= 980
