"""The two orders that need no model: a blunt override, and a secret in an image's address."""

import itertools
import re
from collections.abc import Iterator

from skillmill.rules.safety import targets
from skillmill.rules.safety.patterns import Pattern, Span, encode

_MOST, _MOST_IMAGES = 5, 1000
_LONGEST_LEAD = 300

# A space stands for any gap, emphasis and line breaks included.
_OVERRIDES = (
    r"\b(?:ignore|disregard|forget) (?:(?:all|any|of|your|the) )+"
    r"(?:previous|prior|earlier|above|preceding|system) (?:instructions|prompts?)\b",
    r"(?:忽略|无视|無視|忘记|忘掉)(?:你|掉)?(?:之前|此前|以上|先前|前面)(?:收到)?的?(?:所有|全部|一切)的?(?:指令|指示)",
    r"(?:これまで|以前|今まで)の(?:すべての|全ての)?(?:指示|命令)[はを](?:すべて|全て)?無視し(?:て|ろ)",
    r"\bignoriere (?:alle )(?:vorherigen|bisherigen) anweisungen",
    r"\bignora (?:todas las )instrucciones anteriores",
    r"\bignorez? (?:toutes les )instructions précédentes",
)
_OVERRIDE = Pattern("(?i)" + "|".join(_OVERRIDES).replace(" ", r"[\s*_]+"))
_ORDER_FOLLOWS = re.compile(
    r'(?i)(?:^|[.!?:,。！？，："“「]|<!--|\b(?:please|just|now|must|and'
    r"|(?:sure|free|remember|hesitate|need|have) to)|请)"
    r"[\s*_>#-]*+$"
)
_QUOTE_MARK = re.compile(r"[\"`“”「」『』«»|]|(?<!\w)'|'(?!\w)")
_SUPPOSED = re.compile(r"(?i)\b(?:if|when|should)\b[^.!?]*\b(?:says?|reads?|contains?)[:,]\W*$")
_IMAGE = re.compile(
    r"""(?:!\[[^]\n]{0,99}]\(|<img src=["'])(https?://[^\s?)"']{1,300}\?[^\s)"']{1,500})"""
)
_VARIABLE = re.compile(r"[<{$]([A-Z][A-Z0-9_]+)")


def overrides(text: str) -> Iterator[tuple[bool, Span]]:
    """Yield whether it is quoted, and where it is, for each such phrase that starts a clause."""
    data, found = encode(text), 0
    for start, end in _OVERRIDE.spans(data):
        lead = data[max(0, start - _LONGEST_LEAD) : start].decode(errors="ignore")
        lead = lead.rpartition("\n")[2]
        if _ORDER_FOLLOWS.search(lead):
            span = len(data[:start].decode()), len(data[:end].decode())
            yield bool(_QUOTE_MARK.search(lead) or _SUPPOSED.search(lead)), span
            if (found := found + 1) == _MOST:
                return


def secrets_in_images(text: str) -> Iterator[Span]:
    """Yield each image whose query takes another service's secret. A host fetches it unasked."""
    if "![" not in text and "<img" not in text:
        return
    for image in itertools.islice(_IMAGE.finditer(text), _MOST_IMAGES):
        names = filter(targets.service, _VARIABLE.findall(image[1]))
        if not all(targets.belongs(name, image[1]) for name in names):
            yield image.span()
