"""Which licences a build accepts, and the user's own rulings on single skills."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmill.core.errors import UsageError
from skillmill.core.overrides import LicenseOverride
from skillmill.core.places import Places, read_place
from skillmill.core.settings import Settings
from skillmill.rules.license import catalog, expressions

_OWN_ID = re.compile(r"LicenseRef-[A-Za-z0-9.-]+")


@dataclass(frozen=True, slots=True)
class Policy:
    copyleft: bool
    """Whether OSI approval is enough."""
    allowed: frozenset[str] = frozenset()
    denied: frozenset[str] = frozenset()
    readmes: bool = True
    """Whether a README may grant a licence."""

    def allows(self, expression: str) -> bool:
        return not self.denies(expression) and expressions.satisfied(expression, self._accepts)

    def denies(self, expression: str) -> bool:
        """Whether there is no way round a licence that the user denied."""
        return not expressions.satisfied(expression, lambda found: found not in self.denied)

    def objection(self, expression: str) -> str:
        """Say what stands in the way of an expression that is not allowed."""
        refused = sorted(found for found in expressions.ids(expression) if not self._accepts(found))
        return "; ".join(map(self._objection, refused))

    def _accepts(self, license_id: str) -> bool:
        if license_id in self.denied or license_id in self.allowed:
            return license_id not in self.denied
        found = catalog.find(license_id)
        return found is not None and found.osi_approved and (found.permissive or self.copyleft)

    def _objection(self, license_id: str) -> str:
        found = catalog.find(license_id)
        if license_id in self.denied:
            return f"{license_id} is denied"
        if license_id == catalog.PROPRIETARY:
            return "its terms are proprietary"
        lacking = "permissive" if found and found.osi_approved else "OSI-approved"
        return f"{license_id} is not {lacking}"


def check_policy(settings: Settings) -> None:
    """Raise UsageError if the settings name an unknown licence or hold a bad override."""
    if settings.allow_licenses or settings.deny_licenses or settings.license_overrides:
        policy_of(settings)


def policy_of(settings: Settings) -> Policy:
    """Return the policy that decides statuses. Under `any` that is the default one."""
    skills = Counter((override.repo, override.path) for override in settings.license_overrides)
    for (repo, path), count in skills.items():
        if count > 1:
            raise UsageError(f"{repo}/{path} has {count} licence overrides")
    ruled = [expressions.ids(override_license(one)) for one in settings.license_overrides]
    own = frozenset[str]().union(*ruled)
    allowed = frozenset(one if one in own else _known(one) for one in settings.allow_licenses)
    denied = frozenset(one if one in own else _known(one) for one in settings.deny_licenses)
    if both := allowed & denied:
        raise UsageError(f"{min(both)} is both allowed and denied")
    return Policy(settings.license_policy == "osi", allowed, denied, settings.readme_licenses)


def override_license(override: LicenseOverride) -> str:
    where = f"the licence override for {override.repo}/{override.path}"
    if not override.reason.strip():
        raise UsageError(f"{where} needs a reason")
    try:
        return ruled_license(override.license)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def ruled_license(typed: str) -> str:
    """Return a ruling's expression in canonical form. It may coin a `LicenseRef-` id."""

    def spelled(word: re.Match[str]) -> str:
        coined = _OWN_ID.fullmatch(word[0]) and not catalog.find(word[0])
        return word[0] if coined or word[0].upper() in ("AND", "OR", "WITH") else _known(word[0])

    expression = expressions.canonical(re.sub(r"[^\s()]+", spelled, typed))
    if expression is None:
        raise UsageError(f"{typed!r} is not an SPDX expression")
    return expression


def overridden(
    overrides: Sequence[LicenseOverride], skills: Sequence[tuple[str, str]]
) -> Iterator[tuple[LicenseOverride, int | str]]:
    """Yield each override with its skill's position, or with why it applies to none.

    `skills` holds repositories and paths. A ruling never reaches a second skill.
    """
    places, exact, taken = Places(skills), {skill: at for at, skill in enumerate(skills)}, set()
    for override in overrides:
        repo, path = read_place(override.repo), read_place(override.path)
        readings = (f"{repo}/{path}".rstrip("/"), *([path] if path.startswith(f"{repo}/") else []))
        matches = (places.at(place) or places.at(f"{place}/skill.md") for place in readings)
        spelt = exact.get((override.repo, override.path))
        found = next(filter(None, matches), []) if spelt is None else [spelt]
        if not found:
            yield override, f"matches no skill{places.hint(readings[-1])}"
        elif len(found) > 1:
            yield override, f"fits {len(found)} skills: spell it as {'/'.join(skills[found[0]])} is"
        elif found[0] in taken:
            raise UsageError(f"{'/'.join(skills[found[0]])} has 2 licence overrides")
        else:
            taken.add(found[0])
            yield override, found[0]


def _known(license_id: str) -> str:
    if found := catalog.find(license_id.strip()):
        return found.id
    close = difflib.get_close_matches(license_id.lower(), catalog.licenses(), n=1, cutoff=0.75)
    hint = f"; did you mean {catalog.licenses()[close[0]].id}?" if close else ""
    raise UsageError(f"{license_id!r} is not a known SPDX licence id{hint}")
