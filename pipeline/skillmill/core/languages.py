"""Which human language a text is in."""

import re

_NOT_PROSE = re.compile(r"`[^`\n]*`|https?://\S+")
_PROSE_CHARS = 1500
_CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_KANA = re.compile("[\u3040-\u30ff]")
_HANGUL = re.compile("[\uac00-\ud7af]")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_ENGLISH = re.compile(
    r" (the|and|with|this|that|when|from|your?|are|not|each|use|before|after|only|should|must"
    r"|if|it|to|for|or)(?= )"
)
_CLEAR_LEAD = 12
"""In log odds. The model gives some other language a smaller lead for many an English phrase."""


def language_of(prose: str) -> str:
    """Return an ISO 639-1 code, or `und`."""
    # The opening is often a title, badges or an aggregator's English banner.
    sample = _sample(prose, max(0, len(prose) - _PROSE_CHARS) // 3)
    if code := _evident(sample):
        return code
    words = _LETTERS.findall(sample)
    code = _likelihoods(words)[0][0] if len(words) >= 5 else "und"
    return code if len(code) == 2 else "und"


def is_plainly_english(request: str) -> bool:
    """A quick test, which most sentences pass and most short phrases do not."""
    return _evident(_sample(request, 0)) == "en"


def is_foreign(request: str) -> bool:
    """Whether a request of any length is clearly in some other language than English."""
    sample = _sample(request, 0)
    if code := _evident(sample):
        return code != "en"
    likelihoods = dict(_likelihoods(_LETTERS.findall(sample)))
    return max(likelihoods.values()) - likelihoods["en"] > _CLEAR_LEAD


def _sample(text: str, start: int) -> str:
    return _NOT_PROSE.sub(" ", text[start : start + _PROSE_CHARS])


def _evident(sample: str) -> str | None:
    # English terms take more letters than the CJK around them, which would mislead a model.
    cjk = 0 if sample.isascii() else len(_CJK.findall(sample))
    if cjk > max(4, len(sample.split()) / 2):
        if len(_HANGUL.findall(sample)) > cjk / 2:
            return "ko"
        return "ja" if len(_KANA.findall(sample)) > cjk / 10 else "zh"
    english = _ENGLISH.findall(sample.lower())
    if len(set(english)) >= 4 and len(english) >= len(sample) / 200:
        return "en"  # Most texts are, and this is far quicker than the model.
    return None


def _likelihoods(words: list[str]) -> list[tuple[str, float]]:
    from py3langid import rank

    return list(rank(" ".join(words[:70]).lower()))
