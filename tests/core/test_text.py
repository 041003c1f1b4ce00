import pytest

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file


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
