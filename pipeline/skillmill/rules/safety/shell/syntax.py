"""Parses with tree-sitter, within limits that do not depend on the clock."""

import tree_sitter

_CHUNK = 512
_MOST_REREADINGS = 40
_MOST_PIPES = 2000


class TooLarge(Exception):
    pass


def parse(grammar: tree_sitter.Language, data: bytes) -> tree_sitter.Node:
    """Refuse the two things that cost the square of their length to recover from.

    They are a long pipe with an error at its end, and many tokens that are never closed.
    """
    if data.count(b"|") - 2 * data.count(b"||") > _MOST_PIPES:
        raise TooLarge
    left = _MOST_REREADINGS * (len(data) // _CHUNK + 50)

    def read(offset: int, _: tree_sitter.Point) -> bytes:
        nonlocal left
        left -= 1
        return data[offset : offset + _CHUNK] if left > 0 else b""

    root = tree_sitter.Parser(grammar).parse(read).root_node
    if left <= 0:
        raise TooLarge
    left = 1 << 62  # The text of a node is read the same way.
    return root
