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


def own_code(manifest: Mapping[str, Any]) -> list[str]:
    """Name the builder's own code that had a part in the release."""
    said = ["a pipeline with steps of their choosing"] * (manifest.get("pipeline") == "custom")
    for plugin in manifest.get("plugins", ()):
        version = "with no version" if plugin["version"] is None else f"version {plugin['version']}"
        said.append(f"the {plugin['role']} {plugin['name']}, {version}")
    return said
