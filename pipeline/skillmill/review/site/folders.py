"""A skill's folder as far as the warehouse still has it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.records import File
from skillmill.review import evidence
from skillmill.review.files import file_bytes, list_files
from skillmill.review.site.passages import Part, parts
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import parse_document
from skillmill.warehouse.database import Database


class Document(NamedTuple):
    front_matter: Mapping[str, Any]
    body: str


class Folder:
    def __init__(self, database: Database, skill_id: str) -> None:
        self.database = database
        self.skill = evidence.one(database, "*", "ledger", skill_id)
        if not self.skill:
            raise UsageError(f"release {database.release.name} has no skill {skill_id}")
        self.files: dict[str, File] = {}
        """By path, the SKILL.md first."""
        self.problem: str | None = None
        """Why it has no files to show."""
        try:
            self.files = {file.path: file for file in list_files(database, skill_id)}
        except UsageError as error:
            self.problem = str(error)
        self._read: dict[File, list[Part] | str] = {}

    def read(self, file: File) -> list[Part] | str:
        """Return a file's texts, or why it has none."""
        if file not in self._read:
            try:
                found = parts(file, file_bytes(self.database, file))
                self._read[file] = found or f"{file.path} is not text, so it is not shown"
            except UsageError as error:
                self._read[file] = str(error)
        return self._read[file]

    def document(self) -> Document | None:
        """The SKILL.md as parsed. That outlasts its bytes, which `prune --fetched` removes."""
        if self.problem or self.skill["stage"] == "parse":
            return None
        with suppress(UsageError, Rejection):
            data = file_bytes(self.database, next(iter(self.files.values())))
            parsed = parse_document(data, self.skill["path"], self.skill["repo"])
            return Document(parsed.front_matter, parsed.body)
        kept = evidence.parsed(self.database, self.skill["skill_id"], "front_matter", "body")
        if kept.get("body") is None:
            return None
        return Document(json.loads(kept["front_matter"]), kept["body"])
