"""A settings file never names code to run."""

import json

import pytest

from skillmill import UsageError
from skillmill.core.config import read_config


def read(tmp_path, text, **flags):
    (tmp_path / "skillmill.toml").write_text(text)
    return read_config(tmp_path / "skillmill.toml", **flags)


@pytest.mark.parametrize(
    "word",
    [
        *("--runner=house.runners.DirectRunner", "--runner=PrismRunner", "--runn=house.Runner"),
        *("--setup_file=setup.py", "--beam_plugins=house.Plugin", "--sdk_container_image=house"),
        *("--requirements_file=requirements.txt", "--environment_config=house", "--proj=a"),
    ],
)
def test_a_beam_option_that_may_name_code_is_for_the_command_line(tmp_path, word):
    with pytest.raises(UsageError, match="never names code to run"):
        read(tmp_path, f"beam_args = {json.dumps([word])}")
    assert read(tmp_path, "", beam_args=[word]).beam_args == (word,)


@pytest.mark.parametrize("words", [["--project", "a"], ["@more.txt"], ["--project a"]])
def test_each_option_is_one_word(tmp_path, words):
    with pytest.raises(UsageError, match='written "--name=value"'):
        read(tmp_path, f"beam_args = {json.dumps(words)}")


def test_plain_options_are_read(tmp_path):
    words = ("--runner=DataflowRunner", "--project=a", "--no_use_public_ips")
    assert read(tmp_path, f"beam_args = {json.dumps(words)}").beam_args == words


@pytest.mark.parametrize("text", ['filters = ["house:check"]', 'plugins = "house"'])
def test_there_is_no_key_for_plugins(tmp_path, text):
    with pytest.raises(UsageError, match="never names code to run: give plug-ins in Python"):
        read(tmp_path, text)


def test_the_judge_is_one_of_ours(tmp_path):
    with pytest.raises(UsageError, match="judge must be one of embedded, llm, cascade"):
        read(tmp_path, 'judge = "house:judge"')
