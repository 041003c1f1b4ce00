"""`skillmill eval`"""

import click

from skillmill.cli import eval_prepare, eval_retrieval, eval_uplift


@click.group("eval", commands=[eval_retrieval.command, eval_prepare.command, eval_uplift.command])
def command() -> None:
    """Measure search, and whether the skills that it finds help an agent."""
