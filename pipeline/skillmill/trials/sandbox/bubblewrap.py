"""A running bubblewrap sandbox: a folder as its root, with this machine's programs read-only.

It has its own users, processes and network, no capabilities, and none of the host's variables.
Everything is mounted on folders at the top of the root, which its processes cannot move or replace.
"""

import asyncio
import json
import os
import posixpath
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from pydantic import BaseModel

from skillmill.trials.sandbox.packages import BASE, PACKAGES, PYTHON, VENV

CONTEXT = "/.host/context"
SHARED_ETC = ("alternatives", "fonts", "ld.so.cache", "mime.types", "os-release")
"""What programs need of the host's /etc. A root links to these under /.host/etc."""
USR = ("bin", "include", "lib", "lib64", "libexec", "sbin", "share")
"""Not `local` or `src`, where people keep their own projects."""
ISOLATION = ("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL")

_OUTPUT_BYTES = 10 << 20
_KILLED = b"Killed, perhaps for passing the sandbox's limit on memory"


class Image(BaseModel, frozen=True):
    """What a sandbox starts from."""

    root: Path
    venv: Path
    packages: Path
    memory: int
    workdir: str = "/"
    env: tuple[tuple[str, str], ...] = ()


class Finished(NamedTuple):
    status: int
    out: bytes
    err: bytes


class Box:
    """Changes `image.root` in place. Its processes live until `stop`; a command starts it again."""

    def __init__(self, image: Image, context: Path | None = None) -> None:
        self.image = image
        self._context = context
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    async def run(
        self,
        command: Sequence[str],
        data: bytes = b"",
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float | None = None,
        limit: int = _OUTPUT_BYTES,
    ) -> Finished:
        """Run a command on `data`, and keep the last `limit` bytes of each output."""
        variables = dict(self.image.env)
        variables["PATH"] = f"{VENV}/bin:{variables.get('PATH', '/usr/bin')}"
        variables["LD_LIBRARY_PATH"] = f"{VENV}/lib:{variables.get('LD_LIBRARY_PATH', '/usr/lib')}"
        request = {
            "command": list(command),
            "cwd": posixpath.join(self.image.workdir, cwd or "."),
            "env": variables | dict(env or {}),
            "seconds": seconds or float("inf"),
            "limit": limit,
        }
        # The sandbox applies the limit on time itself, unless something in it prevents that.
        async with asyncio.timeout(seconds and seconds + 10):
            reply = await self._ask(json.dumps(request).encode() + b"\n" + data, 2 * limit + 100)
        header, _, outputs = reply.partition(b"\n")
        try:
            status, length = json.loads(header)
            out, err = outputs[:length], outputs[length:]
        except (ValueError, TypeError):
            return Finished(137, b"", _KILLED)
        if status == "timeout":
            raise TimeoutError(f"the command took over {seconds:g} s")
        if status == "forbidden":
            raise PermissionError(err.decode(errors="replace"))
        return Finished(status, out, err)

    async def stop(self) -> None:
        """End every process in the sandbox, and wait until they are gone."""
        if self._running:
            (process, channel), self._running = self._running, None
            channel.close()
            with suppress(psutil.NoSuchProcess):
                for first in psutil.Process(process.pid).children():
                    first.kill()
            await asyncio.to_thread(process.communicate)

    async def _ask(self, request: bytes, limit: int) -> bytes:
        process, channel = self._running = self._running or self._start()
        ours, theirs = socket.socketpair()
        reply = bytearray()
        with ours, suppress(ConnectionError):
            with theirs, tempfile.TemporaryFile() as file:
                file.write(request)
                file.seek(0)
                socket.send_fds(channel, [b"."], [file.fileno(), theirs.fileno()])
            ours.setblocking(False)
            loop = asyncio.get_running_loop()
            while len(reply) < limit and (part := await loop.sock_recv(ours, 1 << 20)):
                reply += part
        if not reply and self._running:
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(process.wait, 0.2)
                complaint, self._running = process.communicate()[1], None
                channel.close()
                raise OSError(f"the sandbox stopped: {complaint.decode(errors='replace')[-300:]}")
        return bytes(reply)

    def _start(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        channel, theirs = socket.socketpair()
        init = [f"{BASE}/bin/python", "-I", "-S", "/.host/init.py", str(self.image.memory)]
        with theirs:
            process = subprocess.Popen(
                [shutil.which("bwrap") or "bwrap", *self._arguments(), *init],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={"LD_LIBRARY_PATH": f"{VENV}/lib"},
                # Ctrl-C is for skillmill, which then stops its sandboxes.
                start_new_session=True,
            )
        return process, channel

    def _arguments(self) -> Iterator[str]:
        yield from ISOLATION
        yield from ("--uid", "0", "--gid", "0", "--hostname", "sandbox", "--chdir", "/")
        yield from ("--as-pid-1", "--die-with-parent", "--new-session")
        yield from ("--bind", str(self.image.root), "/", "--proc", "/proc", "--dev", "/dev")
        yield from ("--size", str(self.image.memory // 4), "--tmpfs", "/dev/shm")
        yield from ("--tmpfs", "/usr", "--symlink", "/.local", "/usr/local", "--tmpfs", "/.host")
        libraries = {name: Path(sys.base_prefix, name) for name in ("lib", "lib64")}
        shared = {
            **{f"/usr/{name}": Path("/usr", name) for name in USR},
            **{f"/.host/etc/{name}": Path("/etc", name) for name in SHARED_ETC},
            **{f"{BASE}/{name}": folder for name, folder in libraries.items()},
            f"{BASE}/bin/python": Path(os.path.realpath(Path(sys.base_prefix, "bin", PYTHON))),
            VENV: self.image.venv,
            PACKAGES: self.image.packages,
            "/.host/init.py": Path(__file__).with_name("init.py"),
            **({CONTEXT: self._context} if self._context else {}),
        }
        for inside, outside in shared.items():
            yield from ("--ro-bind-try", str(outside), inside)
        # The host's own packages are no part of a task, and skillmill's hold the sample's tests.
        for name, folder in libraries.items():
            if (folder / PYTHON / "site-packages").is_dir():
                hidden = f"{BASE}/{name}/{PYTHON}/site-packages"
                yield from ("--tmpfs", hidden, "--remount-ro", hidden)
        for folder_name in ("/usr", "/.host", "/dev"):
            yield from ("--remount-ro", folder_name)


def remove(folder: Path) -> None:
    """Delete a folder whatever modes, links or depths a sandbox left in it."""
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, "--", folder], capture_output=True)
