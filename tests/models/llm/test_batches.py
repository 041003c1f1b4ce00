from collections import Counter

import pytest

from batch_server import BatchServer
from llm_providers import openai_reasoner
from llm_server import LLMServer, Response, error
from skillmill.core.errors import RunError
from skillmill.core.settings import LLM
from skillmill.models.llm import batch_api
from skillmill.models.llm.batches import Batches
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Reply, Request, chat
from skillmill.warehouse import storage
from skillmill.warehouse.replies import Replies
from support import cli, query, write_library

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
REQUESTS = [Request(chat("Echo.", str(n)), SCHEMA, 50) for n in range(60)]
REPLIES = [Reply({"n": n}) for n in range(60)]


def echo(call):
    return {"n": int(call.text)}


@pytest.fixture
def server():
    with BatchServer(echo) as server:
        yield server


@pytest.fixture
def build(layout):
    def build(server, requests=REQUESTS, model="scripted", **options):
        store = Replies(layout)
        client = Client(LLM(url=server.url, model=model, **options), store)
        with client.connect() as endpoint:
            batches = Batches(client, store, endpoint, lambda: None)
            batches.collect_earlier()
            batches.answer(lambda: [requests[:40], requests[30:]])
        return client.ask_all(requests)

    return build


def asked_twice(server):
    counts = Counter(call.text for call in server.calls + server.batched)
    return {text for text, count in counts.items() if count > 1}


def sizes(server):
    ran = (batch for batch in server.batches.values() if batch["status"] != "failed")
    return [batch["request_counts"]["total"] for batch in ran]


def test_one_direct_call_and_one_batch_answer_all_and_a_repeat_asks_nothing(build, server):
    assert build(server) == REPLIES
    assert (len(server.calls), sizes(server), asked_twice(server)) == (1, [59], set())
    assert not {batch["input_file_id"] for batch in server.batches.values()} & server.files.keys()
    server.after = lambda *_: pytest.fail("nothing is left to ask")
    assert build(server) == REPLIES


def test_a_batch_is_written_as_the_direct_call_showed_that_it_must_be(build, server):
    server.script = openai_reasoner(thinks=900)
    assert build(server) == [Reply({"n": 0})] * 60
    assert {call.body["max_completion_tokens"] for call in server.batched} == {4050}
    assert {call.text for call in server.calls} == {"0"}


@pytest.mark.parametrize(("limit", "most"), [("most_requests", 25), ("most_bytes", 14_000)])
def test_files_keep_to_the_limits(limit, most, build, server, monkeypatch):
    assert getattr(batch_api, limit.upper()) <= getattr(server, limit)
    monkeypatch.setattr(batch_api, limit.upper(), most)
    setattr(server, limit, most)
    assert build(server) == REPLIES
    assert (len(server.batches), sum(sizes(server))) == (3, 59)


def test_a_small_queue_is_fed_as_it_empties(build, server):
    server.queue = 16
    assert build(server) == REPLIES
    assert (len(server.calls), asked_twice(server)) == (1, set())
    assert len(sizes(server)) < 10


def test_what_expires_is_submitted_again_and_the_last_few_are_asked_directly(build, server):
    server.endings = [("expired", 10), ("expired", 44)]
    assert build(server) == REPLIES
    assert (sizes(server), len(server.calls), asked_twice(server)) == ([59, 49], 1 + 5, set())


def test_only_what_got_no_usable_reply_is_asked_again(build, server, capsys):
    faults = {"1": "Words.", "2": {"n": "two"}, "3": error(400, "No"), "4": error(500)}
    server.script = lambda call: faults.pop(call.text, None) or echo(call)
    assert build(server) == REPLIES
    assert (sizes(server), asked_twice(server)) == ([59], {"1", "2", "3", "4"})
    assert "3 of 58 replies of batch" in capsys.readouterr().err


def test_each_reply_is_held_to_its_own_schema(build, server):
    other = Request(chat("Echo.", "60"), SCHEMA | {"required": ["other"]}, 50)
    *answers, last = build(server, [*REQUESTS, other])
    assert (answers, last.cause) == (REPLIES, "invalid")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": ["other"]}, "ended as failed: The provided model is not supported"),
        ({"queue": 0}, "ended as failed: Enqueued token limit reached"),
        ({"endings": [("expired", 0)]}, "no request run"),
        ({"endings": [("cancelled", 30)]}, "ended as cancelled"),
    ],
)
def test_a_batch_that_gets_nowhere_stops_the_build_and_loses_nothing(
    change, message, build, server
):
    vars(server).update(change)
    with pytest.raises(RunError, match=message):
        build(server)
    server.models, server.queue = ["scripted"], None
    assert (build(server), asked_twice(server)) == (REPLIES, set())


def test_a_batch_with_no_usable_reply_is_not_asked_again_at_the_full_price(build, server):
    server.script = lambda call: echo(call) if call.headers else error(400, "Not in a batch")
    with pytest.raises(RunError, match=r"59 of 59 replies .*HTTP 400: Not in a batch"):
        build(server)
    assert len(server.calls) == 1


def test_an_endpoint_with_no_batch_api_is_named(build):
    with LLMServer(echo) as server, pytest.raises(RunError, match="has no Batch API"):
        build(server)


def test_no_more_is_submitted_than_the_budget_covers(build, server):
    with pytest.raises(RunError, match=r"budget of 4,000 tokens.*\(3,900 spent\)"):
        build(server, budget_tokens=4000)
    assert len(server.calls + server.batched) == 39
    assert (build(server, budget_tokens=4000), asked_twice(server)) == (REPLIES, set())


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moment", range(21))
def test_a_kill_at_any_step_submits_and_pays_for_nothing_twice(moment, build, server, monkeypatch):
    """A step is an answer from the Batch API, or a write to the warehouse after the first one."""
    monkeypatch.setattr(batch_api, "MOST_REQUESTS", 30)
    steps = iter(range(100))

    def fatal(function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            if server.files and next(steps) == moment:
                raise Killed
            return result

        return call

    with monkeypatch.context() as patch:
        patch.setattr(batch_api.Endpoint, "send", fatal(batch_api.Endpoint.send))
        patch.setattr(storage, "write", fatal(storage.write))
        with pytest.raises(Killed):
            build(server)
    assert (build(server), asked_twice(server)) == (REPLIES, set())
    assert {batch["status"] for batch in server.batches.values()} == {"completed"}


@pytest.mark.parametrize("lost", [Response(None), error(502)])
def test_a_batch_whose_creation_got_no_answer_is_found_among_later_ones(lost, build, server):
    server.after = lambda *call: lost if call[:2] == ("POST", "/v1/batches") else call[2]
    with pytest.raises(RunError):
        build(server)
    for _ in range(250):
        server.create("another-file")
    assert build(server) == REPLIES
    assert (len(server.batches), len(server.batched), len(server.calls)) == (251, 59, 1)


def stop_while_waiting(server, path):
    def after(method, asked, response):
        return error(403) if method == "GET" and asked.startswith(path) else response

    server.after, working = after, server.after
    return working


def test_another_account_s_key_does_not_submit_a_batch_again(build, server, layout):
    working = stop_while_waiting(server, "/v1/batches/")
    with pytest.raises(RunError):
        build(server)
    server.after, server.batches = working, {}
    with pytest.raises(RunError, match="use the key that submitted it") as raised:
        build(server)
    assert server.batches == {}
    storage.delete([storage.join(layout.root, str(raised.value).split()[-1])])
    assert build(server) == REPLIES


def test_an_earlier_batch_with_no_usable_reply_is_submitted_again(build, server):
    server.script = lambda call: echo(call) if call.headers else error(400)
    working = stop_while_waiting(server, "/v1/files/")
    with pytest.raises(RunError):
        build(server)
    server.after, server.script = working, echo
    assert (build(server), sizes(server), len(server.calls)) == (REPLIES, [59, 58], 2)


def test_results_that_the_provider_has_deleted_are_asked_for_again(build, server):
    working = stop_while_waiting(server, "/v1/files/")
    with pytest.raises(RunError):
        build(server)
    server.after, server.files = working, {}
    assert build(server) == REPLIES


def test_a_later_build_collects_a_batch_even_with_no_flag_and_no_budget(tmp_path):
    library, warehouse = write_library(tmp_path / "library", 4), tmp_path / "w"
    with BatchServer() as server:
        build = ["build", library, "--warehouse", warehouse, "--workers", 1]
        build += ["--dedup", "exact", "--llm-url", server.url]
        working = stop_while_waiting(server, "/v1/batches/")
        assert cli(*build, "--llm-batch").status == 1
        server.after = working
        resumed = cli(*build, "--llm-budget", 0)
    assert (resumed.status, len(server.calls), sizes(server)) == (0, 1, [3])
    assert "collected 3 replies" in resumed.err
    assert query(warehouse, "SELECT judge FROM skills") == [{"judge": "llm:scripted"}] * 4
