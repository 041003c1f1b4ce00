"""Which licences a build accepts, and the user's own rulings on single skills."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skillmill.core.errors import UsageError
from skillmill.core.rulings import Ruling, from_overrides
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


def check_policy(settings: Settings, rulings: Sequence[Ruling] = ()) -> None:
    """Raise UsageError if the settings or the rulings name an unknown licence."""
    if settings.allow_licenses or settings.deny_licenses or settings.license_overrides or rulings:
        policy_of(settings, rulings)


def policy_of(settings: Settings, rulings: Sequence[Ruling] = ()) -> Policy:
    """Return the policy that decides statuses. Under `any` that is the default one."""
    skills = Counter((override.repo, override.path) for override in settings.license_overrides)
    for (repo, path), count in skills.items():
        if count > 1:
            raise UsageError(f"{repo}/{path} has {count} licence overrides")
    given = (*from_overrides(settings.license_overrides), *rulings)
    ruled = [expressions.ids(license_of(one)) for one in given if one.kind == "license"]
    own = frozenset[str]().union(*ruled)
    allowed = frozenset(one if one in own else _known(one) for one in settings.allow_licenses)
    denied = frozenset(one if one in own else _known(one) for one in settings.deny_licenses)
    if both := allowed & denied:
        raise UsageError(f"{min(both)} is both allowed and denied")
    return Policy(settings.license_policy == "osi", allowed, denied, settings.readme_licenses)


def license_of(ruling: Ruling) -> str:
    where = f"the licence ruling on {ruling.repo}/{ruling.path}"
    if not ruling.reason.strip():
        raise UsageError(f"{where} needs a reason")
    try:
        return ruled_license(ruling.value)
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


def _known(license_id: str) -> str:
    if found := catalog.find(license_id.strip()):
        return found.id
    close = difflib.get_close_matches(license_id.lower(), catalog.licenses(), n=1, cutoff=0.75)
    hint = f"; did you mean {catalog.licenses()[close[0]].id}?" if close else ""
    raise UsageError(f"{license_id!r} is not a known SPDX licence id{hint}")
