"""The tools of `--tools sample`: five lookups about made-up harbours, which need no network."""

import zlib
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer

MEASURES = ("tide", "wind", "swell", "current", "visibility")


def readings(measure: str, harbour: str) -> dict[str, Any]:
    """As wordy as a real service's reply, of which a task needs one number."""

    def reading(hour: int) -> dict[str, Any]:
        noise = zlib.crc32(f"{measure} {harbour.strip().casefold()} {hour}".encode())
        return {"time": f"{hour:02}:00", "value": 10 + noise % 890, "checked": noise % 7 > 0}

    return {"harbour": harbour, "measure": measure, "readings": list(map(reading, range(24)))}


def make_server() -> MCPServer:
    def tool(measure: str) -> Callable[[str], dict[str, Any]]:
        def get(harbour: str) -> dict[str, Any]:
            return readings(measure, harbour)

        return get

    server = MCPServer("harbours", log_level="WARNING")
    for measure in MEASURES:
        what = f"A day's hourly `readings` of the {measure}, each with `time`, `value`, `checked`."
        server.add_tool(tool(measure), name=f"get_{measure}", description=what)
    return server
