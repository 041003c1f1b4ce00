"""The options that name a model on trial and its budget, for `eval run` and `eval chains`."""

import importlib.util
import json
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from skillmill.cli import options
from skillmill.core.errors import UsageError

if TYPE_CHECKING:
    from skillmill.trials.experiment import Experiment


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("inspect_ai", "pydantic_monty"))):
        raise UsageError(
            "trials need Inspect AI and pydantic-monty: pip install 'skillmill[trials]'"
        )


def _options(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for key, equals, text in (pair.partition("=") for pair in given):
        if not equals:
            raise click.BadParameter(f"{key} has no value: write {key}=VALUE")
        value = text.strip()
        with suppress(ValueError):
            value = json.loads(value.lower() if value in ("True", "False") else value)
        values[key.strip().replace("-", "_")] = value
    return values


_MODEL_OPTIONS = (
    click.option(
        "--model", metavar="NAME", required=True, help="As Inspect names it: PROVIDER/MODEL."
    ),
    click.option(
        "--model-url", metavar="URL", help="Where the model is, if not at its usual address."
    ),
    click.option(
        "--model-option",
        "model_options",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_options,
        help="A setting of the model or its provider, such as temperature=0; repeatable.",
    ),
    options.price_option(
        "Dollars for a million tokens. Cache reads and writes may follow; else they cost IN."
    ),
    click.option(
        "--max-cost",
        metavar="DOLLARS",
        type=options.ABOVE_ZERO,
        help="This run's budget; needs --price.",
    ),
    click.option("--max-tokens", metavar="N", type=click.IntRange(1), help="Its budget in tokens."),
    options.number_option("--workers", click.IntRange(1, 256), 4, "Trials to run at once."),
)


def model_options(function: options.Command) -> options.Command:
    for option in reversed(_MODEL_OPTIONS):
        function = option(function)
    return function


def experiment_of(**settings: Any) -> "Experiment":
    from skillmill.trials.experiment import Experiment

    require_extra()
    if settings["max_cost"] and math.isnan(settings["max_cost"]):
        raise UsageError("--max-cost must be a number of dollars")
    if settings["max_cost"] and not settings["price"]:
        raise UsageError("--max-cost needs the model's --price, such as 3,15; or use --max-tokens")
    return Experiment(**settings)
