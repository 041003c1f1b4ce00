import pytest

from skillmill.rules.safety import languages, markdown

PAGE = """\
---
name: a
---
Run `ls -l`, which is not `a word` nor `; rm -r a`.

> ```python
> print(1)
> ```

````
$ cat a
Branch: !`git
branch`
````
"""


def found(*, hosted):
    codes = markdown.codes("SKILL.md", PAGE, hosted=hosted)
    return [(code.line, code.language, code.place, code.source) for code in codes]


def test_blocks_and_commands_are_found_at_their_lines():
    assert found(hosted=False) == [
        (4, "shell", "block", "ls -l"),
        (7, "python", "block", "print(1)\n"),
        (11, "shell", "block", "cat a\nBranch: !`git\nbranch`\n"),
    ]


def test_a_host_runs_front_matter_and_commands_even_in_fences():
    assert [each for each in found(hosted=True) if each[2] == "automatic"] == [
        (2, "yaml", "automatic", "name: a\n"),
        (12, "shell", "automatic", "git\nbranch"),
    ]


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("notes.txt", "#!/usr/bin/env -S bash -e\n", "shell"),
        ("bin/tool", "#!/usr/bin/python3.12\n", "python"),
        ("Dockerfile", "", "dockerfile"),
        ("SETUP.CMD", "", "batch"),
        (".npmrc", "", "registry"),
        ("README", "", "prose"),
        ("a.css", "", "other"),
    ],
)
def test_a_file_is_told_by_its_first_line_or_its_name(path, text, language):
    assert languages.of_file(path, text) == language
