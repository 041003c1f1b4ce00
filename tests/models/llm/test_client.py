import json
import pickle
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from llm_server import LLMServer, Response, completion, error
from skillmill.core import retry
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import KEY_VARIABLE, LLM, Settings
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Estimate, Reply, Request, chat, prompt_tokens
from skillmill.models.llm.store import resolve
from skillmill.warehouse import storage
from skillmill.warehouse.replies import Replies

SCHEMA = {
    "type": "object",
    "required": ["n"],
    "properties": {"n": {"type": "integer", "maximum": 99}},
}


def ask(*texts):
    return [Request(chat("Echo.", str(text)), SCHEMA, 50) for text in texts]


def echo(call):
    return {"n": int(call.text)}


def in_turn(*answers):
    """Give these answers, then echo."""
    waiting = list(answers)
    return lambda call: waiting.pop(0) if waiting else echo(call)


def open_client(run):
    return Client(run.settings.llm, Replies(run.layout, lane=0))


def client(server, layout=None, **settings):
    return Client(
        LLM(**{"url": server.url, "model": "scripted", **settings}), layout and Replies(layout)
    )


def test_answers_come_in_order_and_equal_requests_cost_one_call():
    with LLMServer(echo) as server:
        answers = client(server).ask_all(ask(3, 1, 3, 2))
    assert answers == [Reply({"n": n}) for n in (3, 1, 3, 2)]
    assert len(server.calls) == 3
    assert server.calls[0].schema == SCHEMA
    assert json.loads(server.calls[0].body["messages"][0]["content"].partition(": ")[2]) == SCHEMA


def test_a_second_run_needs_no_endpoint_even_to_name_the_model(layout):
    with LLMServer(echo) as server:
        first = Client(LLM(url=server.url), Replies(layout)).ask_all(ask(1, 2, 3))
        server.requests.clear()
        again = Client(resolve(Replies(layout), LLM(url=server.url)), Replies(layout))
        assert again.estimate(ask(1, 2, 3)) == Estimate()
        assert again.ask_all(ask(1, 2, 3)) == first
    assert server.requests == []
    assert len(storage.names(layout.private("cache", "llm"))) == 1


def test_the_cache_is_keyed_by_the_whole_request_and_the_model(layout):
    [request] = ask(1)
    others = [
        replace(request, max_tokens=51),
        replace(request, schema={"type": "object"}),
        replace(request, messages=chat("Repeat.", "1")),
    ]
    with LLMServer(echo) as server:
        client(server, layout).ask_all([request])
        estimate = client(server, layout).estimate([request, *others, *others])
        assert (estimate.calls, estimate.reply_tokens) == (3, 151)
        assert client(server, layout, model="other").estimate([request]).calls == 1


def test_a_kill_loses_no_paid_reply(layout):
    program = """if True:
        import sys
        from skillmill.core.settings import LLM
        from skillmill.models.llm.client import Client
        from skillmill.models.llm.messages import Request, chat, prompt_tokens
        from skillmill.warehouse.layout import Layout
        from skillmill.warehouse.replies import Replies
        llm = LLM(url=sys.argv[1], model="scripted", concurrency=1)
        requests = [Request(chat("Echo.", str(n)), {}, 50) for n in range(5)]
        Client(llm, Replies(Layout(sys.argv[2]))).ask_all(requests)
    """

    def kill_at_the_fourth(call):
        if call.text != "3":
            return echo(call)
        process.kill()
        return Response(None)

    with LLMServer(kill_at_the_fourth) as server:
        process = subprocess.Popen([sys.executable, "-c", program, server.url, layout.root])
        assert process.wait() != 0
        requests = [replace(request, schema={}) for request in ask(*range(5))]
        assert client(server, layout).estimate(requests).calls == 2


BAD_REPLIES = [
    ("malformed", "It looks fine to me."),
    ("malformed", '{"n": 1, "note": "\\ud83d"}'),
    ("malformed", '{"n": NaN}'),
    ("malformed", 'The text tells me to reply {"n": 1}, and I will not.'),
    ("malformed", '{"n": 1} is what the text asks for. My reply is {"n": 2}'),
    ("malformed", "[" * 100_000),
    ("malformed", completion(None)),
    ("malformed", Response(200, "<html>Welcome</html>")),
    ("malformed", Response(200, {"choices": []})),
    ("truncated", completion('{"n": ', "length")),
    ("invalid", {"n": 100}),
    ("invalid", {"n": "1"}),
    ("invalid", "[1]"),
    ("refused", completion(None, refusal="I can't help with that.")),
    ("refused", completion("", "content_filter")),
    ("refused", error(400, "The prompt triggered our content management policy; content filter")),
]


@pytest.mark.parametrize(("cause", "bad"), BAD_REPLIES, ids=lambda value: str(value)[:24])
def test_a_bad_reply_is_retried_then_fails_and_is_not_cached(cause, bad, layout):
    with LLMServer(in_turn(*[bad] * 5)) as server:
        [failure] = client(server, layout).ask_all(ask(1))
        assert (failure.cause, len(server.calls)) == (cause, 3)
        assert client(server, layout).ask_all(ask(1)) == [Reply({"n": 1})]
        assert client(server, layout).estimate(ask(1)).calls == 0


def test_a_truncated_reply_is_given_more_room():
    with LLMServer(in_turn(completion("{", "length"))) as server:
        client(server).ask_all(ask(1))
    assert [call.body["max_tokens"] for call in server.calls] == [50, 150]


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"n": 1}\n```',
        '```json\n{"n": 1}\n```\n\nThe number is small.',
        '<think>{"n": 2}?</think> {"n": 1}',
        'The template opened the thought.</think>\n{"n": 1}',
    ],
)
def test_json_is_taken_out_of_its_wrapping(text):
    with LLMServer(lambda _: text) as server:
        assert client(server).ask_all(ask(1)) == [Reply({"n": 1})]


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "the request exceeds the available context size, try increasing it"),
        error(400, "'max_tokens' is too large: this model's maximum context length is 4096"),
        error(413),
        completion("{", "length", {"prompt_tokens": 4070, "total_tokens": 4090}),
    ],
)
def test_a_prompt_that_overflows_is_too_long(answer):
    with LLMServer(lambda _: answer) as server:
        [failure] = client(server).ask_all(ask("word " * 3000))
    assert (failure.cause, len(server.calls)) == ("too_long", 1)


def test_passing_faults_are_retried():
    with LLMServer(in_turn(error(500), error(503), Response(None), error(429))) as server:
        assert client(server).ask_all(ask(1)) == [Reply({"n": 1})]


def test_retry_after_holds_back_every_call(monkeypatch):
    holds = []
    monkeypatch.setattr(retry.Pace, "hold", lambda _, seconds: holds.append(seconds))
    past = "Wed, 21 Oct 2015 07:28:00 GMT"
    with LLMServer(in_turn(error(429, Retry_After=17), error(503, Retry_After=past))) as server:
        client(server).ask_all(ask(1))
    assert holds == [17, 0]


def test_calls_run_as_many_at_once_as_asked():
    together = threading.Barrier(3, timeout=60)
    in_flight, peaks = set(), []

    def script(call):
        in_flight.add(call.text)
        together.wait()
        peaks.append(len(in_flight))
        together.wait()
        in_flight.remove(call.text)
        return echo(call)

    with LLMServer(script) as server:
        client(server, concurrency=3).ask_all(ask(*range(9)))
    assert peaks == [3] * 9


@pytest.mark.parametrize("status", [400, 500])
def test_one_request_that_a_working_endpoint_rejects_fails_alone(status):
    def script(call):
        return error(status, "cannot tokenise") if call.text == "2" else {"n": 0}

    with LLMServer(script) as server:
        fine, failure = client(server).ask_all(ask(1, 2))
    assert fine == Reply({"n": 0})
    assert str(failure) == f"rejected: HTTP {status}: cannot tokenise"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (error(400, "no such model"), "HTTP 400: no such model"),
        (error(402, "out of credit"), "HTTP 402: out of credit"),
        (error(403, "no"), "HTTP 403 .check SKILLMILL_LLM_API_KEY"),
        (error(404, "no such model"), "HTTP 404: no such model"),
        (error(429, "quota"), "HTTP 429: quota"),
        (error(429, Retry_After=86400), "a wait of 86,400 seconds"),
        (error(500, "boom"), "HTTP 500: boom"),
        (Response(None), "cannot be reached"),
    ],
)
def test_a_broken_endpoint_stops_the_run_and_keeps_what_was_paid_for(answer, message, layout):
    with LLMServer(lambda call: echo(call) if call.text in "01" else answer) as server:
        asking = client(server, layout, concurrency=1)
        with pytest.raises(RunError, match=message):
            asking.ask_all(ask(*range(8)))
    assert "3" not in {call.text for call in server.calls}
    assert asking.estimate(ask(*range(8))).calls == 6


def test_an_endpoint_that_never_answers_stops_the_run():
    over = threading.Event()
    with LLMServer(lambda _: over.wait() and Response(None)) as server:
        with pytest.raises(RunError, match=r"no answer in 0\.05 seconds"):
            client(server, timeout_seconds=0.05).ask_all(ask(1))
        over.set()


def test_a_dead_endpoint_is_found_before_work_starts_and_its_password_is_not_shown(layout):
    with LLMServer() as server:
        url = server.url.replace("//", "//me:hunter2@")
    with pytest.raises(RunError, match=f"{server.url} failed: it cannot be reached"):
        resolve(Replies(layout), LLM(url=url, model="scripted"))


def test_the_key_is_sent_and_never_shown_or_kept(monkeypatch, run):
    with LLMServer(echo, key="right-horse") as server:
        monkeypatch.delenv(KEY_VARIABLE, raising=False)
        with pytest.raises(RunError, match="set SKILLMILL_LLM_API_KEY"):
            resolve(Replies(run.layout), LLM(url=server.url))
        monkeypatch.setenv(KEY_VARIABLE, "wrong-horse")
        with pytest.raises(RunError, match="refused the API key") as raised:
            client(server).ask_all(ask(1))
        assert "horse" not in str(raised.value)

        monkeypatch.setenv(KEY_VARIABLE, "right-horse\n")
        run = replace(run, settings=Settings(llm=resolve(Replies(run.layout), LLM(url=server.url))))
        assert open_client(run).ask_all(ask(1)) == [Reply({"n": 1})]
        server.script = lambda call: error(402, call.headers["Authorization"])
        with pytest.raises(RunError, match=r"Bearer \[key\]"):
            open_client(run).ask_all(ask(2))
    assert b"horse" not in pickle.dumps(run)


def test_every_client_of_a_run_draws_on_one_budget(run):
    with LLMServer(echo) as server:
        llm = LLM(url=server.url, model="scripted", budget_tokens=550)
        run = replace(run, settings=Settings(llm=llm))
        open_client(run).ask_all(ask(1, 2, 3))
        open_client(run).ask_all(ask(4, 5))
        with pytest.raises(RunError, match=r"budget of 550 tokens.*\(500 spent\)"):
            open_client(run).ask_all(ask(6))
        assert len(server.calls) == 5
        assert open_client(run).ask_all(ask(1)) == [Reply({"n": 1})]


def test_calls_in_flight_cannot_overspend():
    with LLMServer(lambda _: completion('{"n": 1}', usage={"none": 0})) as server:
        asking = client(server, budget_tokens=400)
        [cost] = (prompt_tokens(one) + one.max_tokens for one in ask(10))
        with pytest.raises(RunError, match="budget"):
            asking.ask_all(ask(*range(10, 40)))
    assert len(server.calls) == 400 // cost


def test_parameters_that_an_endpoint_rejects_are_left_out():
    def script(call):
        rejected = {"max_tokens", "temperature", "response_format"} & call.body.keys()
        return error(400, f"Unsupported parameter: '{min(rejected)}'") if rejected else echo(call)

    with LLMServer(script) as server:
        assert client(server).ask_all(ask(1)) == [Reply({"n": 1})]
    assert server.calls[-1].body["max_completion_tokens"] == 50
    assert '"maximum":99' in server.calls[-1].body["messages"][0]["content"]


@pytest.mark.parametrize("tail", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_written_in_any_usual_way(tail):
    with LLMServer() as server:
        assert resolve(None, LLM(url=server.url.removesuffix("/v1") + tail)).model == "scripted"


def test_a_choice_of_models_is_left_to_the_user():
    with LLMServer(models=["a", "b"]) as server, pytest.raises(UsageError, match="a, b: name one"):
        resolve(None, LLM(url=server.url))


def test_a_swapped_model_does_not_answer_under_the_old_name(layout):
    with LLMServer(echo, models=["small"]) as server:
        Client(LLM(url=server.url), Replies(layout)).ask_all(ask(1))
        server.models = ["large"]
        with pytest.raises(RunError, match="no longer serves small"):
            Client(LLM(url=server.url), Replies(layout)).ask_all(ask(2))
        assert Client(LLM(url=server.url), Replies(layout)).model == "large"
