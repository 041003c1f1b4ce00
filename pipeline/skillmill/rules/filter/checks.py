"""The filter's decision on one skill: by its place, then its text, then its size."""

import re
import sys
from typing import NamedTuple

from skillmill.core.records import Drop
from skillmill.core.settings import Settings
from skillmill.core.skill import Skill
from skillmill.rules.filter.defects import defect_of

# Tools give folders these names, so the names mean the same wherever they stand.
_INSTALLED = r"node_modules|bower_components|(?:site|dist)-packages|\.venv|\.tox"
_TEST_TOOLING = r"__(?:tests?|fixtures?|mocks?|snapshots?)__"
# People choose these names. Right under a folder of skills, `tests` is a subject like any other.
_VENDORED = r"[._]?vendor(?:ed)?|(?:third|3rd)[-_]?party|venv"
_TESTS = r"[._]?(?:tests?|(?:tests?|e2e|evals?)[-_]?(?:fixtures?|data)|fixtures?)"
_SUBJECT = re.compile(r"(?i)(^|/)(?:skills|plugins|categories)/[^/]+")
# So are suppliers, under any subject. A copied package stands at the top or among code, or brings
# a layout of its own.
_SUPPLIERS = re.compile(
    r"(?i)(?<![^/])([^/]+)/(?:vendor|(?:third|3rd)-party)/(?!(?:[^/]+/)*(?:skills|[^/]*[.@][^/]*)/)"
)
_CODE = re.compile(r"(?i)\..*|src|libs?|pkg|app|web|server|client|(?:back|front)end|internal")
_TEMPLATE_FOLDER = re.compile(r"(?i)(?:^|/)([._]+(?:skill[-_])?template_*)/[^/]+$")


class Limits(NamedTuple):
    """The settings that the filter reads, in characters."""

    min_body: int
    max_body: int
    min_description: int


NO_LIMITS = Limits(0, sys.maxsize, 0)


def limits_of(settings: Settings) -> Limits:
    return Limits(settings.min_body, settings.max_body, settings.min_description)


def filter_skill(skill: Skill, limits: Limits) -> Drop | None:
    sizes = len(skill.body.strip()), len(skill.description)
    return decide(skill.path, defect_of(skill), *sizes, limits)


def decide(
    path: str, defect: Drop | None, body_chars: int, description_chars: int, limits: Limits
) -> Drop | None:
    """Filter by what was measured earlier, so that moving a limit reads no text again."""
    if folder := _folder_above(path, _INSTALLED, _VENDORED):
        return Drop("vendored_copy", f"it is under {folder}/, with other dependencies")
    if folder := _folder_above(path, _TEST_TOOLING, _TESTS):
        return Drop("test_fixture", f"it is under {folder}/, as input for a test")
    if defect:
        return defect
    if template := _TEMPLATE_FOLDER.search(path):
        return Drop("unfilled_template", f"its folder, {template[1]}/, is set aside as a template")
    if body_chars < limits.min_body:
        return _wrong_size("body_too_short", body_chars, f"under {limits.min_body}")
    if body_chars > limits.max_body:
        return _wrong_size("body_too_long", body_chars, f"over {limits.max_body}")
    if description_chars < limits.min_description:
        return _wrong_size(
            "description_too_short", description_chars, f"under {limits.min_description}"
        )
    return None


def _folder_above(path: str, anywhere: str, unless_subject: str) -> str | None:
    """Name a matching folder above the skill's own, whose name is never evidence."""
    above = "".join(f"{folder}/" for folder in path.split("/")[:-2])
    chosen = _SUPPLIERS.sub(lambda m: m[0] if _CODE.fullmatch(m[1]) else f"{m[1]}/-/", above)
    found = re.search(rf"(?i)(?:^|/)({anywhere})/", above) or re.search(
        rf"(?i)(?:^|/)({unless_subject})/", _SUBJECT.sub(r"\1-", chosen)
    )
    return found[1] if found else None


def _wrong_size(reason: str, chars: int, limit: str) -> Drop:
    return Drop(reason, f"the {reason.replace('_too_', ' is too ')}: {chars} characters, {limit}")
