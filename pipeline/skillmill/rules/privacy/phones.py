"""Telephone numbers that could ring: with their country's code, or after a word such as `phone`."""

import re
from collections.abc import Iterator

from skillmill.rules.privacy.words import line_before
from skillmill.rules.safety.patterns import Pattern, Span

_NUMBER = r"\(?\d(?:[ .()-]{0,2}\d){7,14}\b"
_INTERNATIONAL = Pattern(rf"\+{_NUMBER}")
_ANY = Pattern(rf"\+?{_NUMBER}")
_LABEL = r"(?i:phone|\btel|mobile|\bcell|whatsapp)(?i:[ _]?number)?|电话|電話|手机号?|携帯|전화"
_GAP = """[ "'*.:=}：]"""
_LABELLED = Pattern(rf"(?:{_LABEL}){_GAP}{{1,6}}(\+?{_NUMBER})", groups=True)
SIGN = rf"\+\(?\d[\d ().-]{{7}}|(?:{_LABEL}){_GAP}+[+(\d]"
_REGIONS = ("US", "CN", "IN", "GB", "DE", "FR", "JP", "KR", "BR")
"""Where a number with no country code is looked up."""

_MADE_UP = re.compile(
    r"(\d)\1{3}|(\d)\2\2(\d)\3\3|(\d\d)\4\4|(\d{3})\d{0,2}\5|1234|2345|3456|4567|5678|9876|8765|4321"
    # What North America, the United Kingdom, Australia, Sweden and Germany keep for fiction.
    r"|^(?:49|0)(?:3023125|6990009|4066969|2214710|8999998)"
    r"|^1?(?:\d{3})?555|^(?:44|0)(?:7700900|2079460|1632960|1\d\d4960)|^(?:61|0)49157|^(?:46|0)7017406"
)
_AS_AN_EXAMPLE = re.compile(r"(?i)e\.g\.|example|sample|format|sandbox|test|例".encode())
# A firm's line, or one that is rented for a program.
_OF_A_FIRM = re.compile(
    r"(?i)hotline|helpline|crisis|emergenc|support|sales|office|fax|website|address|twilio"
    r"|caller|热线|客服".encode()
)
_OF_A_PERSON = re.compile(
    rb"(?i)author|\bmy\b|owner|mobile|\bcell|whatsapp|imessage|signal|notify|allow"
)
_NEAR = 120


def find(text: bytes, topic: str) -> Iterator[Span]:
    labelled = set(_LABELLED.spans(text, 1))
    for start, end in sorted(labelled.union(_INTERNATIONAL.spans(text))):
        before, around = line_before(text, start, 60), text[max(0, start - _NEAR) : end + _NEAR]
        is_sum = (start, end) not in labelled and re.search(rb"[\w)+]\Z", before)
        if is_sum or _AS_AN_EXAMPLE.search(before) or _OF_A_FIRM.search(around):
            continue
        if _could_ring(text[start:end].decode(), bool(_OF_A_PERSON.search(around))):
            yield start, end


def mentions(text: bytes) -> Iterator[Span]:
    return _ANY.spans(text)


def key(number: str) -> str:
    """The last digits, which are the same with a country's code and without."""
    return re.sub(r"\D", "", number)[-8:]


def _could_ring(written: str, of_a_person: bool) -> bool:
    if _MADE_UP.search(re.sub(r"\D", "", written)) or re.fullmatch(r"\+?\d+\.\d+", written):
        return False
    import phonenumbers
    from phonenumbers import PhoneNumberType as Type

    kinds = {Type.MOBILE}
    # Any other line is more often a firm's, and most runs of digits are a fixed line somewhere.
    if of_a_person:
        kinds.add(Type.FIXED_LINE_OR_MOBILE)
        if written.startswith("+"):
            kinds.add(Type.FIXED_LINE)
    for region in _REGIONS:
        try:
            kind = phonenumbers.number_type(phonenumbers.parse(written, region))
        except phonenumbers.NumberParseException:
            continue
        if kind in kinds or kind in (Type.TOLL_FREE, Type.FIXED_LINE_OR_MOBILE):
            return kind in kinds
    return False
