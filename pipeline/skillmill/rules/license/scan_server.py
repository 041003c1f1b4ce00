"""The child process that holds ScanCode's index. It reads and writes one JSON value a line.

It is run as a script, and imports nothing of skillmill.
"""

import _thread
import gc
import json
import math
import os
import signal
import sys
import threading
import time
from types import ModuleType
from typing import Any, NoReturn

# ScanCode's keys for text that is about licensing and names no licence.
_VAGUE = ("unknown", "warranty-disclaimer", "generic-", "license-file-reference")


class _OutOfTime(BaseException):
    """Not an Exception, so that no handler inside ScanCode swallows it."""


def serve(parent: int, cpu_seconds: float) -> NoReturn:
    deadline = math.inf

    def stop_if_late(*_: object) -> None:
        if time.process_time() > deadline:
            raise _OutOfTime

    # `_watch` calls this handler in the main thread. A real Ctrl-C is left to the parent.
    signal.signal(signal.SIGINT, stop_if_late)
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()
    replies, sys.stdout = sys.stdout, sys.stderr

    # ScanCode imports libmagic, which has no wheel for ARM, but calls it only on files.
    sys.modules["typecode.magic2"] = ModuleType("typecode.magic2")
    # The index is millions of objects that live until exit, so collecting them is wasted work.
    gc.disable()
    from licensedcode.cache import get_index

    index = get_index()
    gc.freeze()
    gc.enable()
    print(json.dumps("ready"), file=replies, flush=True)

    for line in sys.stdin:
        text, approximate = json.loads(line)
        try:
            deadline = time.process_time() + cpu_seconds
            matches = index.match(query_string=text, approximate=approximate)
            deadline = math.inf
            reply = _references(matches)
        except _OutOfTime:
            deadline, reply = math.inf, None
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


def _references(matches: list[Any]) -> list[tuple[str, str]] | None:
    from licensedcode.cache import build_spdx_license_expression

    rules = {match.rule.identifier: match.rule for match in matches}
    return [
        (build_spdx_license_expression(rule.license_expression), rule.text)
        for _, rule in sorted(rules.items())
        if (rule.is_license_text or rule.is_license_notice)
        and not any(word in rule.license_expression for word in _VAGUE)
    ]


def _watch(parent: int) -> NoReturn:
    """Have the deadline checked, and end with a killed parent, whose pipe may stay open."""
    while os.getppid() == parent:
        time.sleep(0.05)
        _thread.interrupt_main()
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
