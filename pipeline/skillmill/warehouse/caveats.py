"""What a release's manifest says that whoever uses it should be told, in words."""

from collections.abc import Mapping
from typing import Any

PERSONAL_DATA = {"email": "an e-mail address", "phone": "a phone number", "home": "a home folder"}


def why_not_redistributable(manifest: Mapping[str, Any]) -> str | None:
    if manifest["redistributable"]:
        return None
    causes = []
    if manifest["settings"].get("license_policy") == "any":
        causes.append("licences were recorded, not enforced")
    if count := sum(manifest.get("first_party", {}).values()):
        causes.append(f"it holds {count:,} first-party skill{'s' * (count > 1)}")
    return ", and ".join(causes) or "its manifest says so"


def only_counts_drops(manifest: Mapping[str, Any]) -> bool:
    return bool(manifest["settings"].get("dropped") == "counted")


def personal_data(manifest: Mapping[str, Any]) -> str:
    """Say how many skills had personal data, and what became of them."""
    if (counts := manifest.get("personal_data")) is None:
        return "Personal data was not looked for."
    if not counts["skills"]:
        return "No personal data was found."
    drops = manifest["funnel"]["dropped"]
    dropped = sum(drop["skills"] for drop in drops if drop["reason"] == "personal_data")
    fates = {"redacted and marked `modified`": counts["skills"] - dropped, "dropped": dropped}
    fate = ", ".join(f"{count:,} {fate}" for fate, count in fates.items() if count)
    if releases_personal_data(manifest):
        fate = "released as they are"
    kinds = (f"{counts[kind]:,} with {one}" for kind, one in PERSONAL_DATA.items() if counts[kind])
    return f"Skills with personal data: {counts['skills']:,} ({', '.join(kinds)}); {fate}."


def releases_personal_data(manifest: Mapping[str, Any]) -> bool:
    """Whether any that was found is still there, or none was looked for."""
    if "personal_data" not in manifest:
        return True
    found = manifest["personal_data"]["skills"]
    return bool(found and manifest["settings"]["personal_data"] == "report")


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
