"""An installer's index, which people may edit too: a sync changes only its own entries."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.deliver.layouts import Index, Listed
from skillmill.deliver.record import read_own


@dataclass(frozen=True)
class Listing:
    path: Path
    index: Index
    document: dict[str, Any]

    def foreign_names(self) -> set[str]:
        """Of the entries that lead elsewhere than a sync's would."""
        key, link = self.index.link
        entries = self.document[self.index.key]
        return {entry["name"] for entry in entries if entry.get(key) != link.format(entry["name"])}

    def revised(self, new: Mapping[str, Listed], gone: Collection[str]) -> "Listing":
        """Keys that someone added to an entry stay, as do entries of other names."""
        key = self.index.key
        old = {entry["name"]: entry for entry in self.document[key] if entry["name"] not in gone}
        entries = old | {name: old.get(name, {}) | entry for name, entry in new.items()}
        ordered = [entries[name] for name in sorted(entries)]
        return replace(self, document=self.document | {key: ordered})


def read_listing(folder: Path, index: Index) -> Listing:
    """Read the index, or start an empty one."""
    path, header = folder / index.path, index.header(folder)
    if not os.path.lexists(path):
        return Listing(path, index, header | {index.key: []})
    try:
        document = json.loads(read_own(path, "the index"))
        names = [entry["name"] for entry in document[index.key]]
        schema = header.get("$schema")
        if all(isinstance(name, str) for name in names) and schema in (
            None,
            document.get("$schema"),
        ):
            return Listing(path, index, document)
        cause = "it is of another version or shape"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON: {error}"
    except (TypeError, KeyError):
        cause = f"it has no list of named `{index.key}`"
    raise UsageError(f"cannot add to {path} ({cause}): mend it, or delete it")
