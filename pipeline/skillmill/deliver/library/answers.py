"""Whether a skill holds the answer to the task for which it was written."""

import re

_DISTINCTIVE = 4
"""So many characters do not turn up by chance, as `B` and `12` do."""
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:\.\d+)?(?![^\W_])|[^\W_\u3040-\u9fff]+")


def holds_answer(text: str, answer: str, question: str) -> bool:
    """A short answer, or one that the question itself offers, must follow the word `answer`."""
    wanted = _words(answer)
    if len(wanted.strip()) >= _DISTINCTIVE and wanted not in _words(question):
        return wanted in _words(text)
    stated = rf" answers?(?: (?:to|for|of)(?: \S+){{1,6}}?)?(?: is| was| are)?{re.escape(wanted)}"
    return bool(wanted.strip()) and any(re.search(stated, _words(s)) for s in text.splitlines())


def _words(text: str) -> str:
    """Between spaces, in lower case, and with `1,250.50` as `1250.5`."""
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", text.casefold())
    words = (re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", word) for word in _WORD.findall(plain))
    return f" {' '.join(words)} "
