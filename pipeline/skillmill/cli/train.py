"""`skillmill train`"""

import click

from skillmill.cli import train_judge, train_search


@click.group("train", commands=[train_search.encoder, train_search.reranker, train_judge.command])
def command() -> None:
    """Fit the models that search and judge to a corpus."""
