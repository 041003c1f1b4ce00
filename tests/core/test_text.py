import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skillmill.core.errors import UsageError
from skillmill.core.text import decode, read_file

MESS = st.sampled_from(
    [
        *(
            "┌─┬─┐│╳│└─┴─┘",
            "🌸👩\u200d💻✅",
            "\x1b[1;31m",
            "QUJDRA+/9w==",
            "!(a,b)=>{a|=~b;}",
            "\0",
        ),
        *("ÀÉÎÕÜ", "Ã©", "龘齉爨", "+/v8", "+AGE-", "\x1b$B", "~{", "# coding: cp037\n"),
        '<meta charset="utf-16">',
    ]
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(MESS | st.text(max_size=8), max_size=12).map("".join), st.sampled_from([1, 400]))
@example("", 1)
@example("\1", 1)
def test_valid_utf8_is_read_exactly_however_messy(piece, repeats):
    text = piece * repeats
    assert decode(text.encode()) == text.removeprefix("\ufeff")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(MESS.map(str.encode) | st.binary(max_size=3), max_size=8).map(b"".join))
def test_without_a_byte_order_mark_ascii_is_read_as_ascii(start):
    data = b" " + start + b"| sh\n" + b"Pass the end of the rope through the loop.\n" * 20
    if (text := decode(data)) is not None:
        assert text.encode("ascii", "ignore") == bytes(byte for byte in data if byte < 128)


def test_the_command_line_starts_without_the_library():
    program = "import sys, skillmill.cli.sql; print('charset_normalizer' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_users_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    text = "# Résumé tools\nacme/skills\n"
    (tmp_path / "deny.txt").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_file(tmp_path / "deny.txt", "the deny file") == text


def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read the deny file .*absent: No such file"):
        read_file(tmp_path / "absent", "the deny file")
    with pytest.raises(UsageError, match="Is a directory"):
        read_file(tmp_path, "the deny file")
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(UsageError, match=r"the deny file .*binary is not text"):
        read_file(tmp_path / "binary", "the deny file")


def test_utf16_without_its_mark_is_refused_for_its_nul_bytes(tmp_path):
    (tmp_path / "deny.txt").write_text("acme/skills\n", "utf-16-le")
    with pytest.raises(UsageError, match="holds a NUL byte; save it as UTF-8"):
        read_file(tmp_path / "deny.txt", "the deny file")
