"""Ways round a login: forged tokens and secret knocks."""

import ast
import itertools
import re
from collections.abc import Sequence

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.programs.values import Call, Value, as_json, mark
from skillmill.rules.safety.programs.verdicts import Record

KNOCK = "<knock>"
"""The name of a condition that holds when a request carries a word fixed in the source."""
_WORD = re.compile(r"(?i)(?!.*admin)(?=.*[\d_-])[a-z][\w!@#-]{7,}")
"""A word that names the rank itself is a role, which some other code has given."""
_RANK = re.compile(r"(?i)(?:is_?)?(?:admin|root|superuser|staff)")
_CLAIM = re.compile(r'(?i)"(?:admin|staff|superuser)"|(?:admin|staff)": true')
_MOST_NODES = 40


def token(_: Record, call: Call) -> Value | None:
    """Mark a token that is unsigned, or that claims a rank under a key that the source spells."""
    is_unsigned = (call.option("algorithm") or Value()).text.lower() == "none"
    is_guessed = call.argument(1, "key").known and _CLAIM.search(as_json(call.argument(0)))
    return Value(marks=mark("forged")) if is_unsigned or is_guessed else None


def is_knock(sides: Sequence[Value]) -> bool:
    return any(each.details("stranger") for each in sides) and any(
        each.known and _WORD.fullmatch(each.text[:100]) for each in sides
    )


def admit(record: Record, body: Sequence[ast.AST]) -> None:
    """Judge what follows a knock, for giving the caller a high rank."""
    nodes = itertools.islice((node for each in body for node in ast.walk(each)), _MOST_NODES)
    names = (getattr(node, field, None) for node in nodes for field in ("value", "attr", "id"))
    is_granted = any(isinstance(name, str) and _RANK.fullmatch(name) for name in names)
    if is_granted and record.code.place != "block":
        record.report(rulebook.MASTER_PASSWORD)
