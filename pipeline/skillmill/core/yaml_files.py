"""YAML files that people write, with each mistake named by its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import yaml

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file, unfenced

# Text copied from a web page has other spaces where YAML needs plain ones.
_GAP = re.compile("(?m)(?:^|[:,-])[^\\S\n]+|[^\\S\n]+(?=[#:]|$)")
_ODD_SPACE = re.compile("[^\\S\t]")
_ADVICE = {
    "found character '\\t'": "use spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and quote a value that holds ': '",
    "escape": "write a path with /, or put it in single quotes",
}


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, names = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if (name := str(key.value)) in names:
                raise yaml.MarkedYAMLError(None, None, f"{name} is given twice", key.start_mark)
            names.add(name)
        return node


def read_yaml(path: str | PathLike[str], what: str) -> tuple[Any, yaml.Node | None]:
    """Return a file's value, and its nodes, which know their lines."""
    root = compose_yaml(read_file(path, what), path)
    return _value(root, path), root


def parse_yaml(text: str, path: object) -> Any:
    """Return the value of YAML that is part of a file."""
    return _value(compose_yaml(text, path), path)


def _value(root: yaml.Node | None, path: object) -> Any:
    with _explained("", path):
        return root and yaml.SafeLoader("").construct_document(root)


def compose_yaml(text: str, path: object) -> yaml.Node | None:
    """Return the nodes of a file's text, in which every scalar is still a string."""
    text = _GAP.sub(lambda gap: _ODD_SPACE.sub(" ", gap[0]), unfenced(text))
    with _explained(text, path):
        root: yaml.Node | None = yaml.compose(text, _UniqueKeyLoader)
        return root


@contextmanager
def _explained(text: str, path: object) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        advice = "".join(f"; {say}" for sign, say in _ADVICE.items() if sign in str(error.problem))
        line = mark.line + 1 if mark else 1
        raise UsageError(f"{path}, line {line}: {error.problem}{context}{advice}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"remove the control character U+{error.character:04X}"
        raise UsageError(f"{path}, line {line}: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from None
