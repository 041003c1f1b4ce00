import click
import pytest

from skillmill.cli.options import llm_options
from skillmill.core.errors import UsageError
from skillmill.core.settings import LLM

URL = "http://localhost:1/v1"


@click.command()
@llm_options
@click.option("--other")
def command(llm, other):
    return llm


def parse(line):
    return command.main(line.split(), standalone_mode=False)


def test_without_an_address_there_is_no_llm():
    assert parse("--other x") is None


def test_the_address_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("SKILLMILL_LLM_URL", URL)
    assert parse("") == LLM(url=URL)


def test_every_setting_has_a_flag():
    llm = parse(
        f"--llm-url {URL} --llm-model m --llm-context 8192 --llm-concurrency 2 --llm-rate 60 "
        "--llm-budget 1000 --llm-timeout 2.5 --llm-reasoning-effort low --llm-reasoning-tokens 9"
    )
    assert list(vars(llm).values()) == [URL, "m", 8192, 2, 60, 1000, 2.5, "low", 9, False]


def test_a_flag_without_an_address_is_a_mistake():
    with pytest.raises(UsageError, match="--llm-budget needs an endpoint"):
        parse("--llm-budget 5")
