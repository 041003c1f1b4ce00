"""What an exported skill is called. Skills choose their own names, so none is trusted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping

from skillmill.core.errors import RunError

_NAME_BYTES = 100
_LONGEST_SLUG = 64
"""By the Agent Skills specification."""
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def safe_name(name: str, suffix: str = "") -> str:
    """A name for one file or folder, on any system. It never starts with a dot."""
    words = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFC", name))
    short = words.encode()[:_NAME_BYTES].decode(errors="ignore").strip("-.") or "skill"
    safe = f"skill-{short}" if _DEVICE.match(short) else short
    return f"{safe}-{safe_name(suffix)}" if suffix else safe


def slug(name: str, suffix: str = "") -> str:
    """A name that installers take: lower-case ASCII letters and digits, joined by hyphens."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    words = safe_name("-".join(re.findall("[a-z0-9]+", unaccented)))
    end = f"-{slug(suffix)}" if suffix else ""
    return words[: _LONGEST_SLUG - len(end)].rstrip("-") + end


def folded(name: str) -> str:
    """What a file system that ignores case and composition would compare."""
    return unicodedata.normalize("NFD", name).casefold()


def distinct_names(
    choices: Mapping[str, tuple[str, str]], earlier: Mapping[str, str], taken: Collection[str] = ()
) -> dict[str, str]:
    """Give each id its first choice of name, or its second if the first is shared or taken.

    An id keeps its `earlier` name while that is among its choices, whoever else wants it.
    """
    kept = {
        skill_id: name
        for skill_id, name in earlier.items()
        if folded(name) in map(folded, choices.get(skill_id, ()))
    }
    names = {skill_id: kept.get(skill_id, first) for skill_id, (first, _) in choices.items()}
    # This repeats only if a skill is named like another's name and id together.
    while True:
        uses = Counter(map(folded, [*names.values(), *taken]))
        moved = {
            skill_id: second
            for skill_id, (_, second) in choices.items()
            if uses[folded(names[skill_id])] > 1
            and skill_id not in kept
            and names[skill_id] != second
        }
        if not moved:
            break
        names |= moved
    for name, count in Counter(map(folded, names.values())).items():
        if count > 1:
            raise RunError(f"two skills would be exported as {name}: leave one of them out")
    return names
