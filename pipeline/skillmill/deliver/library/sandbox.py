"""Running a script in pydantic-monty, a Python with no files, sockets or processes.

Its one way out is `call_tool`. Calls and results are made into JSON within the script's limits.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import pydantic_monty as monty

from skillmill.core.errors import SkillmillError

CallTool = Callable[[str, dict[str, Any]], Awaitable[Any]]

OWN_SECONDS = 10.0
"""Without its waits for tools."""
SECONDS = 300.0
MEMORY = 256 << 20
CALLS = 500
LONGEST_VALUE = 1_000_000
"""Of a result, or of one call's arguments, as JSON."""

_PRELUDE = """
import json, os, re
import json as _json
WORKSPACE = "."
def call_tool(tool_name, _given=None, **more):
    return _json.loads(_call(tool_name, _json.dumps({**(_given or {}), **more}, default=str)))

# Monty makes a list of a generator expression, and `next` would refuse that.
def next(items, *default, _next=next):
    if isinstance(items, list):
        items = iter([items.pop(0)] if items else [])
    return _next(items, *default)
"""
_SCRIPT = "<python-input-2>"
"""What Monty calls a session's third piece of code."""


class ScriptError(Exception):
    """A run gave no result. `report` is for the agent that will mend the script."""

    def __init__(self, kind: str, message: str, frames: list[monty.Frame] | None = None) -> None:
        super().__init__(f"{kind}: {message}")
        own = [frame for frame in frames or [] if frame.filename == _SCRIPT][-10:]
        self.report = {
            "error_type": kind,
            "error": message[:2000],
            "line": own[-1].line if own else None,
            "traceback": [f"line {f.line}: {(f.source_line or '').strip()[:200]}" for f in own],
        }


async def run_script(code: str, args: Mapping[str, Any], call_tool: CallTool) -> Any:
    """Return the script's `result`, as JSON would hold it. Each run has a process of its own."""
    limits = monty.ResourceLimits(
        max_feed_duration_secs=OWN_SECONDS, max_memory=MEMORY, max_suspensions=4 * CALLS
    )
    try:
        async with (
            asyncio.timeout(SECONDS),
            monty.AsyncMonty(min_processes=0) as pool,
            pool.checkout(limits=limits) as session,
        ):
            await session.feed_run(_PRELUDE)
            # After the prelude, so that an argument may have a name such as `os` or `next`.
            await session.feed_run("pass", inputs=dict(args))
            # Without `None`, a last expression would count as if the script had returned it.
            if (returned := await _drive(session, f"{code}\nNone", call_tool)) is not None:
                await session.feed_run("pass", inputs={"result": returned})
            result = await _drive(session, "_json.dumps(result, default=str)", call_tool)
            return _parsed(result, "the result")
    except TimeoutError:
        raise ScriptError("TimeoutError", f"the run took over {SECONDS:g} s") from None
    except monty.MontyCrashedError as error:
        raise ScriptError(
            "TimeoutError" if error.timed_out else "RuntimeError", str(error)
        ) from None
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        kind = type(error.exception()).__name__
        raise ScriptError(kind, error.display("msg"), error.traceback()) from None
    except (monty.MontyError, ValueError, RecursionError) as error:
        raise ScriptError("RuntimeError", str(error)) from None


async def _drive(session: monty.AsyncMontySession, code: str, call_tool: CallTool) -> Any:
    """Answer a script's calls one at a time, so that it need not `await` them."""
    # Standard output may be the server's line to its agent.
    step = await session.feed_start(code, print_callback=lambda stream, text: None)
    calls = 0
    while not isinstance(step, monty.MontyComplete):
        match step:
            case monty.AsyncFunctionSnapshot(function_name="_call", args=(str(name), arguments)):
                if (calls := calls + 1) > CALLS:
                    raise ScriptError("RuntimeError", f"a run may call tools {CALLS} times")
                step = await step.resume(await _answer(call_tool, name, arguments))
            case monty.AsyncFunctionSnapshot(function_name="_call"):
                raise ScriptError("TypeError", "call_tool takes the tool's name first")
            case monty.AsyncFunctionSnapshot(function_name="system.sleep", args=(float(seconds),)):
                await asyncio.sleep(seconds)
                step = await step.resume({"return_value": None})
            case _:
                step = await step.resume_auto()
    return step.output


async def _answer(call_tool: CallTool, name: str, arguments: object) -> monty.ExternalResult:
    try:
        return {"return_value": json.dumps(await call_tool(name, _parsed(arguments, "the call")))}
    except (SkillmillError, ValueError) as error:
        return {"exc_type": "RuntimeError", "message": str(error)}


def _parsed(text: object, what: str) -> Any:
    if not isinstance(text, str) or len(text) > LONGEST_VALUE:
        raise ValueError(f"{what} must be JSON of at most {LONGEST_VALUE:,} characters")
    return json.loads(text, parse_constant=lambda _: None)
