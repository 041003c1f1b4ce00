"""The options that name an LLM endpoint, for every command that can use one."""

import functools
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from skillmill.core.errors import UsageError
from skillmill.core.settings import LLM

# Each field of `LLM`, with its flag and the rest of its declaration.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "url": (
        "--llm-url",
        {
            "metavar": "URL",
            "envvar": "SKILLMILL_LLM_URL",
            "help": "An OpenAI-compatible endpoint. Its key is read from SKILLMILL_LLM_API_KEY.",
        },
    ),
    "model": (
        "--llm-model",
        {
            "metavar": "NAME",
            "envvar": "SKILLMILL_LLM_MODEL",
            "help": "The model to ask, unless the endpoint serves only one.",
        },
    ),
    "context_tokens": (
        "--llm-context",
        {
            "metavar": "TOKENS",
            "default": LLM.context_tokens,
            "help": "The context of one request. Longer skills are read in parts.",
        },
    ),
    "concurrency": (
        "--llm-concurrency",
        {"metavar": "N", "default": LLM.concurrency, "help": "Requests in flight at once."},
    ),
    "requests_per_minute": (
        "--llm-rate",
        {"metavar": "N", "type": int, "help": "The most requests a minute."},
    ),
    "budget_tokens": (
        "--llm-budget",
        {
            "metavar": "TOKENS",
            "type": int,
            "help": "Stop before spending more than this. Cached replies are free.",
        },
    ),
    "timeout_seconds": (
        "--llm-timeout",
        {
            "metavar": "SECONDS",
            "type": click.FloatRange(0, min_open=True),
            "default": LLM.timeout_seconds,
            "help": "How long to wait for one reply.",
        },
    ),
}


def llm_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the `--llm-*` options, and pass them on as one argument: `llm: LLM | None`."""

    @functools.wraps(function)
    def with_llm(*args: Any, **kwargs: Any) -> Any:
        values = {field: kwargs.pop(f"llm_{field}") for field in _OPTIONS}
        if values["url"]:
            return function(*args, llm=LLM(**values), **kwargs)
        context = click.get_current_context()
        for field, (flag, _) in _OPTIONS.items():
            typed = context.get_parameter_source(f"llm_{field}") is ParameterSource.COMMANDLINE
            if typed and field != "url":
                raise UsageError(f"{flag} needs an endpoint: give --llm-url")
        return function(*args, llm=None, **kwargs)

    for field, (flag, declaration) in reversed(_OPTIONS.items()):
        option = click.option(
            flag, f"llm_{field}", show_default=True, show_envvar=True, **declaration
        )
        option(with_llm)
    return with_llm
