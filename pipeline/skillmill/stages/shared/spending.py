"""What a run would ask an LLM, noted by its workers in its scratch space, and then added up."""

import json
from collections.abc import Iterable
from dataclasses import astuple

from skillmill.core.records import digest
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Estimate, Request
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout


def note(layout: Layout, step: str, client: Client, requests: Iterable[Request]) -> None:
    """Note the requests that have no reply yet. One that is noted twice counts once."""
    if costs := {key: astuple(client.cost(one)) for key, one in client.uncached(requests).items()}:
        storage.write(layout.work("spending", step, digest(*costs)), json.dumps(costs).encode())


def total(layout: Layout, step: str) -> Estimate:
    costs: dict[str, list[int]] = {}
    for name in storage.names(layout.work("spending", step)):
        costs |= json.loads(storage.read(layout.work("spending", step, name)))
    return sum((Estimate(*cost) for cost in costs.values()), Estimate())
