import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core.tokens import estimate_tokens
from skillmill.stages.emit.profile import Profile, profile

LANGUAGES = {
    "en": "Read the file before you change it, and tell the user what you found in each part.",
    "fr": "Lisez le fichier avant de le modifier, puis expliquez ce que vous avez trouvé.",
    "de": "Lies die Datei, bevor du sie änderst, und erkläre danach, was du gefunden hast.",
    "ru": "Прочитайте файл, прежде чем менять его, и расскажите пользователю, что вы нашли.",
    "zh": "修改 Dockerfile 之前先读一遍，然后把每个部分里发现的问题告诉用户。",
    "ja": "Dockerfile を変更する前に読み、見つけた問題をユーザーに伝えてください。",
    "ko": "Dockerfile 을 바꾸기 전에 먼저 읽고 찾은 문제를 사용자에게 알려 주세요.",
}


def test_an_empty_body():
    assert profile("") == Profile(0, "compact", 0, 0, "und")


def test_steps_and_examples_leave_out_what_is_inside_code():
    body = (
        "## Step 1: read\n\n1. Open it.\n2) Run:\n   ```sh\n   3. not a step\n   ```\n"
        "````markdown\n```sh\n4. nor this\n```\n````\n"
        "1.5 litres is no step, and ```this``` is no block.\n第二步：检查\n~~~\n5. never closed"
    )
    assert profile(body)[2:4] == (4, 3)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_language_is_that_of_the_prose(language):
    code = "```python\n" + "# check that the user is in the list and not blocked\n" * 20 + "```\n"
    assert profile(code + LANGUAGES[language]).language == language


@pytest.mark.parametrize(
    ("sentences", "size_class"),
    [(10, "compact"), (70, "standard"), (170, "detailed"), (400, "comprehensive")],
)
def test_size_classes(sentences, size_class):
    assert profile(f"{LANGUAGES['en']} " * sentences).size_class == size_class


def test_a_han_character_costs_about_as_much_as_an_english_word():
    assert estimate_tokens("读文件" * 100) == pytest.approx(300, rel=0.1)
    assert estimate_tokens("read the file " * 100) == pytest.approx(300, rel=0.1)


@given(st.text(st.sampled_from("`~\n 1.a结🪢\ud800-")) | st.text())
def test_any_text_has_a_profile(body):
    found = profile(body)
    assert (found.tokens > 0) == bool(body)
    assert found.language == "und" or len(found.language) == 2
