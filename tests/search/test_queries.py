import pytest

from skillmill.core.errors import UsageError
from skillmill.search.queries import Query, read_queries

LINE = '{"id": "a", "text": "bread"}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"[\n{LINE}\n]", "this is an array"),
        (f"[{LINE}]", "this is an array"),
        (LINE.replace("{", "{\n"), "spread over several lines"),
        (f"{LINE},", "remove its last comma"),
        (LINE.replace("}", ",}"), "remove its last comma"),
        (f"// first\n{LINE}", "JSON has no comments"),
        (LINE.replace('"', "“"), "at column 2, which has '“'"),
        (LINE.replace(" ", "\xa0"), r"at column 7, which has '\xa0'"),
        (LINE.replace("text", "query"), "`text` is missing; the keys are ['id', 'query']"),
    ],
)
def test_the_cause_of_a_bad_line_is_named(tmp_path, text, cause):
    (tmp_path / "q").write_text(text, "utf-8")
    with pytest.raises(UsageError, match="line 1") as error:
        read_queries(tmp_path / "q")
    assert cause in str(error.value)


def test_a_fenced_file_with_old_line_ends_is_read(tmp_path):
    text = f"```jsonl\n{LINE}\n{LINE.replace('a', 'e', 1)}\n```\n"
    (tmp_path / "q").write_text(text, newline="\r")
    assert read_queries(tmp_path / "q") == [Query("a", "bread"), Query("e", "bread")]
