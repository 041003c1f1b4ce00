"""Bubblewrap as a sandbox provider for Inspect."""

import asyncio
import errno
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from skillmill.trials.sandbox.bubblewrap import Box, Finished, Image, remove

_FILE_SECONDS = 120
_FILE_ERRORS = (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR)


@sandboxenv(name="bubblewrap")
class Bubblewrap(SandboxEnvironment):
    def __init__(self, box: Box) -> None:
        super().__init__()
        self.box = box

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> Image:
        return Image(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Any, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        root = Path(tempfile.mkdtemp(dir=config.root.parent))
        copy: list[str | Path] = ["cp", "-a", "--reflink=auto", "-T", config.root, root]
        done = await asyncio.to_thread(subprocess.run, copy, capture_output=True, text=True)
        if done.returncode:
            remove(root)
            raise OSError(done.stderr)
        return {"default": cls(Box(config.model_copy(update={"root": root})))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: Any,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        box = environments["default"].as_type(cls).box
        with anyio.CancelScope(shield=True):
            await box.stop()
            await asyncio.to_thread(remove, box.image.root)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _require_root(user)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        status, *outputs = await self.box.run(
            cmd, _encoded(input or b""), cwd=cwd, env=env, seconds=timeout, limit=limit
        )
        out, err = (output.decode(errors="replace") for output in outputs)
        return ExecResult(status == 0, status, out, err)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        _require_root(user)
        write = ["sh", "-c", 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"', "write", file]
        _check(await self.box.run(write, _encoded(contents), seconds=_FILE_SECONDS), file)

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> Any:
        _require_root(user)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        read = ["head", "-c", str(limit + 1), "--", file]
        done = await self.box.run(read, seconds=_FILE_SECONDS, limit=limit + 1000)
        _check(done, file)
        if len(done.out) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return done.out.decode() if text else done.out

    def default_polling_interval(self) -> float:
        return 0.2


def _require_root(user: str | None) -> None:
    if user not in (None, "root", "0"):
        raise SandboxUserUnsupportedError(f"bubblewrap has one user, root, and no {user}")


def _encoded(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _check(done: Finished, file: str) -> None:
    if done.status:
        complaint = done.err.decode(errors="replace")
        code = next((code for code in _FILE_ERRORS if os.strerror(code) in complaint), errno.EIO)
        raise OSError(code, os.strerror(code), file)
