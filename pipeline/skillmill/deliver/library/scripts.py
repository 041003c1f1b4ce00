"""A saved script as the files of an ordinary skill, and back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from skillmill.core.errors import UsageError
from skillmill.core.text import require_text
from skillmill.deliver.library.folder import Files
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.fields import text_of
from skillmill.rules.parse.skill import parse_document
from skillmill.sources.trees import is_skill_file

SCRIPT = "scripts/skill.py"
_SHOWN = 600
"""Characters of the shape of a call's arguments, or of its result."""


@dataclass(frozen=True, kw_only=True)
class Saved:
    """What `save_skill` was given. A skill of prose has `instructions` in place of a script."""

    skill_name: str
    description: str
    script_code: str = ""
    parameters: list[str] = field(default_factory=list)
    input_schema: str = ""
    output_schema: str = ""
    instructions: str = ""


def to_files(saved: Saved, args: Mapping[str, Any], result: Any, tools: Sequence[str]) -> Files:
    """The SKILL.md shows the shape of a call that passed, and no value: any may be private."""
    metadata = {
        "parameters": " ".join(saved.parameters),
        "input-schema": saved.input_schema,
        "output-schema": saved.output_schema,
    }
    front = {
        "name": saved.skill_name,
        "description": saved.description or saved.skill_name.replace("-", " "),
        "metadata": {key: value for key, value in metadata.items() if value},
    }
    needs = f" It needs the tools {', '.join(f'`{tool}`' for tool in tools)}." if tools else ""
    # Search, dedup and the judge read the body, so it shows the script.
    body = [
        f"# {saved.skill_name}",
        f"Run `{SCRIPT}` with `execute_skill`, a tool of `skillmill serve --library`.{needs}",
        "It has been run with `args` of this shape:",
        _fenced(_json(_shape(dict(args), 3))[:_SHOWN], "text"),
        "The result has this shape:",
        _fenced(_json(_shape(result, 3))[:_SHOWN], "text"),
        _fenced(saved.script_code.rstrip(), "python"),
    ]
    header = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=1000)
    text = f"---\n{header}---\n" + "\n\n".join(body) + "\n"
    return {"SKILL.md": text.encode(errors="replace"), SCRIPT: saved.script_code.encode()}


def from_files(name: str, files: Files) -> Saved:
    main = next((path for path in files if "/" not in path and is_skill_file(path)), None)
    if main is None:
        raise UsageError(f"there is no skill {name}: list_skills gives the names")
    try:
        document = parse_document(files[main], f"{name}/{main}", "library")
    except Rejection as rejection:
        raise UsageError(f"cannot read {name}/{main}: {rejection.detail}") from None
    if SCRIPT not in files:
        return Saved(skill_name=name, description=document.description, instructions=document.body)
    stated = document.front_matter.get("metadata")
    metadata = stated if isinstance(stated, dict) else {}
    return Saved(
        skill_name=name,
        description=document.description,
        script_code=require_text(files[SCRIPT], f"{name}/{SCRIPT}"),
        parameters=text_of(metadata.get("parameters")).split(),
        input_schema=text_of(metadata.get("input-schema")),
        output_schema=text_of(metadata.get("output-schema")),
    )


def _shape(value: Any, depth: int) -> Any:
    if depth and isinstance(value, dict):
        return {key: _shape(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list):
        return [_shape(item, depth - 1) for item in value[:1]]
    return type(value).__name__


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fenced(text: str, language: str) -> str:
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}{language}\n{text}\n{fence}"
