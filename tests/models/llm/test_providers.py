import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llm_providers import Anthropic, claude_by_openrouter, ollama, openai_reasoner
from llm_server import LLMServer, Response, completion, error, fitting, verdict
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import KEY_VARIABLE, LLM
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Reply, Request, as_sent, chat
from skillmill.models.llm.store import resolve
from skillmill.rules.judge.prompt import reply_schema
from skillmill.warehouse.replies import Replies

VERDICT = Reply(verdict())


def ask(*texts, max_tokens=32):
    return [Request(chat("Judge.", str(text)), reply_schema(), max_tokens) for text in texts]


def client(server, layout=None, **options):
    return Client(LLM(url=server.url, model="m", **options), layout and Replies(layout))


def limits(server):
    return [limit for call in server.calls if (limit := call.body.get("max_completion_tokens"))]


@pytest.mark.parametrize("max_tokens", [32, 600])
def test_room_to_reason_is_found_once_and_kept(max_tokens, capsys, layout):
    with LLMServer(openai_reasoner(thinks=900)) as server:
        asking = client(server, layout, concurrency=1)
        assert asking.ask_all(ask(1, max_tokens=max_tokens)) == [VERDICT]
        assert limits(server)[-2:] == [max_tokens, max_tokens + 4000]
        server.calls.clear()
        assert client(server, layout).estimate(ask(2, 3)).reply_tokens == 2 * 4032
        assert asking.ask_all(ask(2, 3)) == [VERDICT] * 2
    assert (limits(server), len(server.calls)) == ([4032] * 2, 2)
    assert capsys.readouterr().err.count("reasons before it replies") == 1


@pytest.mark.parametrize("message", [{"reasoning": "Hm"}, {"reasoning_content": "Hm"}, {}])
def test_a_local_model_that_reasons_is_given_room_at_the_same_temperature(message):
    def script(call):
        cut = completion("{" if message else "<think>Hm", "length", **message)
        return verdict() if call.body["max_tokens"] > 5000 else cut

    with LLMServer(script) as server:
        assert client(server).ask_all(ask(1)) == [VERDICT]
    asked = [(call.body["max_tokens"], call.body["temperature"]) for call in server.calls]
    assert asked == [(32, 0), (4032, 0), (15_032, 0)]


def test_a_limit_that_the_user_sets_is_estimated_and_never_passed():
    with LLMServer(openai_reasoner(thinks=900)) as server:
        asking = client(server, reasoning_tokens=500)
        assert asking.estimate(ask(1)).reply_tokens == 532
        [failure] = asking.ask_all(ask(1))
    assert set(limits(server)) == {532}
    assert (failure.cause, "raise --llm-reasoning-tokens" in failure.detail) == ("truncated", True)


def test_the_effort_is_sent_and_has_replies_of_its_own(layout):
    with LLMServer(openai_reasoner(thinks=900)) as server:
        assert client(server, layout, reasoning_effort="none").ask_all(ask(1)) == [VERDICT]
        assert set(limits(server)) == {32}
        assert client(server, layout, reasoning_effort="low").estimate(ask(1)).reply_tokens == 4032
        with pytest.raises(RunError, match="Invalid value for 'reasoning_effort'"):
            client(server, reasoning_effort="lwo").ask_all(ask(1))


def test_one_rejected_request_does_not_make_a_reasoning_model_look_broken():
    reasoner = openai_reasoner(thinks=900)
    with LLMServer(lambda c: error(400, "bad") if c.text == "2" else reasoner(c)) as server:
        fine, failure = client(server).ask_all(ask(1, 2))
    assert (fine, failure.cause) == (VERDICT, "rejected")


def test_claude_through_a_router_gets_a_schema_without_bounds_and_is_still_held_to_them():
    with LLMServer(claude_by_openrouter) as server:
        asking = client(server, concurrency=1)
        assert asking.ask_all(ask(1, 2)) == [VERDICT] * 2
        assert len(server.calls) == 3
        assert server.calls[-1].schema["properties"]["safety"] == {"type": "integer"}
        server.script = lambda _: verdict(safety=11)
        assert asking.ask_all(ask(3))[0].cause == "invalid"


def test_claude_itself_needs_only_a_good_key_and_a_model_s_name(monkeypatch):
    with Anthropic(key="right") as server:
        monkeypatch.setenv(KEY_VARIABLE, "wrong")
        with pytest.raises(RunError, match="refused the API key"):
            resolve(None, LLM(url=server.url, model="claude"))
        monkeypatch.setenv(KEY_VARIABLE, "right")
        with pytest.raises(UsageError, match="name one with --llm-model"):
            resolve(None, LLM(url=server.url))
        asking = Client(resolve(None, LLM(url=server.url, model="claude")))
        assert (asking.ask_all(ask(1)), len(server.calls)) == ([VERDICT], 1)


@pytest.fixture(scope="module")
def server():
    with LLMServer() as server:
        yield server


@settings(max_examples=40)
@given(
    window=st.sampled_from([2048, 4096, 8192, 10_000]),
    old=st.booleans(),
    word=st.sampled_from(["word ", "漢字", "x[i]=f(y);", "QUJD"]),
    bytes_per_token=st.sampled_from([1.4, 3, 4.5]),
    fill=st.floats(0.3, 0.95) | st.floats(1.05, 3),
)
def test_no_reply_to_a_prompt_that_ollama_cut_is_used(
    server, window, old, word, bytes_per_token, fill
):
    def count(text):
        return int(len(text.encode()) / bytes_per_token + text.count(" ") / 4)

    server.script = ollama(window, count, keeps=window if old else None)
    [request] = ask(word * int(fill * window * bytes_per_token / len(word.encode())))
    tokens = count("".join(message["content"] for message in as_sent(request)))
    [answer] = client(server).ask_all([request])
    if tokens >= window:
        assert (answer.cause, "lower --llm-context" in answer.detail) == ("too_long", True)
    elif tokens < window - 100:
        assert answer == VERDICT


def test_a_whole_prompt_that_happens_to_count_as_a_cut_one_would_is_used():
    with LLMServer(ollama(4096, lambda text: 2050 + text.count(" and and") * 2)) as server:
        assert (client(server).ask_all(ask(1)), len(server.calls)) == ([VERDICT], 2)


def test_a_cut_is_seen_through_a_proxy_that_hides_the_server():
    with LLMServer(lambda _: completion("{}", usage={"prompt_tokens": 2050})) as server:
        assert client(server).ask_all(ask("漢字" * 4000))[0].cause == "too_long"


def late_error(code):
    return Response(200, {"error": {"code": code, "message": "upstream says no"}})


@pytest.mark.parametrize(
    "fault",
    [
        late_error(429),
        late_error(502),
        Response(200, {"choices": [{"finish_reason": "error", "error": {"code": 503}}]}),
        error(402, "in-flight budget exhausted", Retry_After=0),
    ],
)
def test_openrouter_s_passing_faults_are_waited_out(fault):
    answers = [fault] * 5
    with LLMServer(lambda call: answers.pop() if answers else fitting(call.schema)) as server:
        assert client(server).ask_all(ask(1)) == [VERDICT]


@pytest.mark.parametrize(
    ("fault", "calls", "message"),
    [
        (late_error(429), 8, "HTTP 429: upstream says no"),
        (late_error(402), 1, "HTTP 402: upstream says no"),
        (Response(429, {"error": {"code": "insufficient_quota", "message": "Pay"}}), 1, "429: Pay"),
        (Response(404, [{"error": {"code": 404, "message": "no model"}}]), 1, "404: no model"),
    ],
)
def test_an_outage_stops_the_run_in_the_provider_s_words(fault, calls, message):
    with LLMServer(lambda _: fault) as server, pytest.raises(RunError, match=f"{message}$"):
        client(server).ask_all(ask(1))
    assert len(server.calls) == calls
