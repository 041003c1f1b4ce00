"""The child process that holds ScanCode's index. It reads and writes one JSON value a line.

It is run as a script, and imports nothing of skillmill.
"""

import gc
import json
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

# ScanCode's keys for text that is about licensing and names no licence.
_VAGUE = ("unknown", "warranty-disclaimer", "generic-", "license-file-reference")


class _OutOfTime(BaseException):
    """Not an Exception, so that no handler inside ScanCode swallows it."""


def serve(parent: int, cpu_seconds: float) -> NoReturn:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    signal.signal(signal.SIGPROF, _interrupt)
    replies, sys.stdout = sys.stdout, sys.stderr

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
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            matches = index.match(query_string=text, approximate=approximate)
            signal.setitimer(signal.ITIMER_PROF, 0)
            reply = _references(matches)
        except _OutOfTime:
            reply = None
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


def _interrupt(*_: object) -> NoReturn:
    raise _OutOfTime


def _end_with(parent: int) -> NoReturn:
    """A killed parent cannot end this process, and its pipe may live on in its other children."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
