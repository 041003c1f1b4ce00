"""The first process of a bubblewrap sandbox. It runs the host's commands, and is not trusted.

Each message on standard input carries two files: a request, which is a line of JSON and then the
command's input, and a socket for the reply. When this process ends, the kernel ends all the others.
"""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from typing import Any

_MOST_PROCESSES = 2048


def main(memory: int) -> None:
    # A first process gets only the signals that it handles, and must reap every orphan.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    host = socket.socket(fileno=0)
    while True:
        if select.select([host], [], [], 0.25)[0]:
            message, files, _, _ = socket.recv_fds(host, 1, 2)
            if not message:
                return
            if os.fork() == 0:
                try:
                    _serve(*files)
                finally:
                    os._exit(0)
            for file in files:
                os.close(file)
        elif _crowded(memory):
            os.kill(-1, signal.SIGKILL)


def _crowded(memory: int) -> bool:
    """Whether the processes together are past the limit, which the kernel applies to each alone."""
    processes, used = [name for name in os.listdir("/proc") if name.isdecimal()], 0
    for process in processes[:_MOST_PROCESSES]:
        with contextlib.suppress(OSError), open(f"/proc/{process}/smaps_rollup") as sizes:
            used += sum(int(line.split()[1]) << 10 for line in sizes if line.startswith("Pss:"))
    return used > memory or len(processes) > _MOST_PROCESSES


def _serve(request_file: int, reply_socket: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # An agent that ends its own Python programs by name should not end this one.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with open(request_file, "rb", closefd=False) as file:
        line = file.readline()
    os.lseek(request_file, len(line), os.SEEK_SET)
    request = json.loads(line)
    pipes: dict[int, bytearray] = {}
    outputs = bytearray(), bytearray()
    try:
        process = subprocess.Popen(
            request["command"],
            cwd=request["cwd"],
            env=request["env"],
            stdin=request_file,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        status: Any = "forbidden" if isinstance(error, PermissionError) else 127
        outputs[1].extend(str(error).encode(errors="replace"))
    else:
        assert process.stdout
        assert process.stderr
        pipes = {process.stdout.fileno(): outputs[0], process.stderr.fileno(): outputs[1]}
        status = _wait(process, pipes, request["seconds"], request["limit"])
    with open(reply_socket, "wb") as reply:
        reply.writelines([json.dumps([status, len(outputs[0])]).encode(), b"\n", *outputs])
    # What the command left in the background may go on writing.
    while pipes:
        _read(pipes, None, 1)


def _wait(
    process: "subprocess.Popen[bytes]", pipes: dict[int, bytearray], seconds: float, limit: int
) -> int | str:
    deadline = time.monotonic() + seconds
    while (code := process.poll()) is None:
        if time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "timeout"
        _read(pipes, 0.05 if pipes else 0.002, limit)
    _read(pipes, 0, limit)
    return code if code >= 0 else 128 - code


def _read(pipes: dict[int, bytearray], seconds: float | None, limit: int) -> None:
    """Take what the pipes hold, keeping the last `limit` bytes of each."""
    for pipe in select.select(list(pipes), [], [], seconds)[0]:
        if data := os.read(pipe, 1 << 20):
            pipes[pipe] += data
            del pipes[pipe][:-limit]
        else:
            del pipes[pipe]


if __name__ == "__main__":
    main(int(sys.argv[1]))
