"""What a release's manifest says that whoever uses it should be told, in words."""

from collections.abc import Mapping
from typing import Any


def why_not_redistributable(manifest: Mapping[str, Any]) -> str | None:
    if manifest["redistributable"]:
        return None
    causes = []
    if manifest["settings"].get("license_policy") == "any":
        causes.append("licences were recorded, not enforced")
    if count := sum(manifest.get("first_party", {}).values()):
        causes.append(f"it holds {count:,} first-party skill{'s' * (count > 1)}")
    return ", and ".join(causes) or "its manifest says so"


def departures(manifest: Mapping[str, Any]) -> list[str]:
    """Name each setting that was not at its default, with its value if that is plain."""
    said = []
    for name in manifest.get("departures", ()):
        value = manifest["settings"].get(name)
        if isinstance(value, list | tuple) and all(isinstance(one, str) for one in value):
            value = ", ".join(value)
        said.append(f"{name} = {value}" if isinstance(value, str | int | float) else name)
    return said
