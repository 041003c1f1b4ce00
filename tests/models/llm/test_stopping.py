import itertools
import signal
import subprocess
import sys
import threading
import time

import pytest

from llm_server import LLMServer, Response, error, verdict
from skillmill.core.errors import RunError
from skillmill.core.settings import LLM
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Reply, Request, chat
from skillmill.models.llm.probation import FIRST_CALLS
from skillmill.warehouse.replies import Replies
from support import cli, write_library


def ask(*texts):
    return [Request(chat("Echo.", str(text)), {"type": "object"}, 50) for text in texts]


def client(server, layout=None, **options):
    return Client(LLM(url=server.url, model="m", **options), layout and Replies(layout))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("Fine by me.", "malformed: the reply is not JSON"), (error(400, "No"), "HTTP 400: No")],
)
@pytest.mark.parametrize("at_once", [1, 500])
def test_a_run_stops_when_its_first_requests_all_fail(answer, cause, at_once):
    with LLMServer(lambda call: answer if call.text.isdigit() else {}) as server:
        asking = client(server)
        with pytest.raises(RunError, match=f"none of the first 8 requests .* from m .*{cause}"):
            [asking.ask_all(ask(*range(at, at + at_once))) for at in range(0, 500, at_once)]
    assert len({call.text for call in server.calls if call.text.isdigit()}) == FIRST_CALLS


def test_awkward_requests_stop_neither_this_run_nor_one_that_has_only_them_left(layout):
    with LLMServer(lambda call: "No." if int(call.text) < 12 else {}) as server:
        for _ in range(2):
            answers = client(server, layout).ask_all(ask(*range(20)))
            assert [isinstance(answer, Reply) for answer in answers] == [False] * 12 + [True] * 8


def test_long_prompts_that_overflow_may_yet_be_cut_smaller(capsys):
    with LLMServer(lambda _: error(413)) as server:
        answers = client(server).ask_all(ask(*(f"word{n} " * 6000 for n in range(10))))
    assert {answer.cause for answer in answers} == {"too_long"}
    assert capsys.readouterr().err.count("a prompt was too long") == 1


def test_the_timeout_bounds_a_reply_that_trickles():
    def trickle(_):
        return Response(200, (time.sleep(0.01) or " " for _ in itertools.count()))

    with LLMServer(trickle) as server, pytest.raises(RunError, match=r"no answer in 0\.2 seconds"):
        client(server, timeout_seconds=0.2).ask_all(ask(1))


def test_ctrl_c_starts_no_call_and_keeps_the_replies_that_are_paid_for(tmp_path):
    library = write_library(tmp_path / "library", 20)
    numbers, held, released = itertools.count(), threading.Barrier(5), threading.Event()

    def script(_):
        if (number := next(numbers)) in range(4, 8):
            held.wait(60)
            released.wait(60)
        # Neither a bad reply nor a passing fault is asked about again.
        return {4: "No verdict.", 5: error(503)}.get(number, verdict())

    with LLMServer(script) as server:
        build = ["build", library, "--warehouse", tmp_path / "w", "--workers", "1"]
        build += ["--dedup", "exact", "--llm-url", server.url, "--llm-concurrency", "4"]
        command = [sys.executable, "-m", "skillmill", *build]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            held.wait(120)
            process.send_signal(signal.SIGINT)
            assert any("Ctrl-C gives them up" in line for line in process.stderr)
            released.set()
            assert process.stderr.read().strip() == "skillmill: interrupted"
        assert (process.returncode, len(server.calls)) == (130, 8)
        assert cli(*build).status == 0
    assert len(server.calls) == 20 + 2


def test_a_second_ctrl_c_waits_for_nothing():
    program = """if True:
        import sys, polars
        from skillmill.core.settings import LLM
        from skillmill.models.llm.client import Client
        from skillmill.models.llm.messages import Request, chat
        Client(LLM(url=sys.argv[1], model="m")).ask_all([Request(chat("Echo.", "1"), {}, 50)])
    """
    asked, over = threading.Event(), threading.Event()
    with LLMServer(lambda _: asked.set() or (over.wait() and Response(None))) as server:
        command = [sys.executable, "-c", program, server.url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert "Ctrl-C gives them up" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        over.set()
    assert len(server.calls) == 1
