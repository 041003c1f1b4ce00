"""A task's image, built by Docker, for Inspect's own Docker sandbox to run without a network."""

import json
import shutil
import subprocess
from pathlib import Path

from inspect_ai.util import ComposeConfig

from skillmill.core.records import digest
from skillmill.trials.sandbox.dockerfile import Dockerfile
from skillmill.trials.sandbox.needs import Needs
from skillmill.trials.sandbox.packages import INSTALLER, INSTALLERS
from skillmill.trials.task_settings import TaskSettings
from skillmill.trials.tasks import Unsupported

_PIP = ("env", "PIP_BREAK_SYSTEM_PACKAGES=1", "python3", "-m", "pip", "install")


def build(
    dockerfile: Dockerfile, context: Path, needs: Needs, settings: TaskSettings, task_hash: str
) -> ComposeConfig:
    """Build the image, with a layer for what the task's scripts would install as they run."""
    limits = settings.environment
    (context / ".installers").mkdir()
    for name in INSTALLERS:
        Path(shutil.copy(INSTALLER, context / ".installers" / name)).chmod(0o755)
    lines = [step.source for step in dockerfile]
    if system := [*needs.system, *["python3-pip"] * bool(needs.python)]:
        apt = 'command -v apt-get || exit 0; apt-get update && apt-get install -y "$@"'
        lines.append(f"RUN {json.dumps(['sh', '-c', apt, 'apt', *system])}")
    if needs.python:
        lines.append(f"RUN {json.dumps([*_PIP, *needs.python.values()])}")
    lines += ["COPY .installers /.installers", 'ENV PATH="/.installers:$PATH"']
    text = "\n".join(lines) + "\n"
    tag = f"skillmill-task:{digest(task_hash, text)}"
    try:
        done = subprocess.run(
            ["docker", "build", "--tag", tag, "--file", "-", context],
            input=text,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=limits.build_timeout_sec,
        )
    except subprocess.TimeoutExpired:
        raise Unsupported(f"its image took over {limits.build_timeout_sec:g} s to build") from None
    if done.returncode:
        raise Unsupported(f"Docker cannot build its image: {done.stderr.strip()[-300:]}")
    service = {
        "image": tag,
        "x-local": True,
        # As the first process, this outlives the signal that ends the agent's processes.
        "command": ["tail", "-f", "/dev/null"],
        "stop_grace_period": "1s",
        "network_mode": "none",
        "security_opt": ["no-new-privileges"],
        "mem_limit": str(limits.memory_bytes),
        "cpus": limits.cpus,
        "pids_limit": 2048,
        # Compose would fill `$NAME` from this machine's variables.
        "environment": {name: value.replace("$", "$$") for name, value in limits.env.items()},
    }
    return ComposeConfig.model_validate({"services": {"default": service}})
