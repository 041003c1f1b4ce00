"""Which sandbox this machine can give. There is no running a task without one."""

import subprocess
from typing import Literal

from skillmill.core.errors import UsageError
from skillmill.trials.sandbox.bubblewrap import ISOLATION

Kind = Literal["docker", "bubblewrap"]

_PROBES: dict[Kind, list[str]] = {
    "docker": ["docker", "info"],
    "bubblewrap": ["bwrap", *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true"],
}


def choose(wanted: Kind | None) -> Kind:
    """Return the one wanted, or else Docker if an engine answers, or else bubblewrap."""
    faults = []
    for kind in [wanted] if wanted else _PROBES:
        try:
            done = subprocess.run(_PROBES[kind], capture_output=True, text=True, timeout=20)
        except FileNotFoundError:
            faults.append(f"{kind} is not installed")
        except subprocess.TimeoutExpired:
            faults.append(f"{kind} did not answer")
        else:
            if not done.returncode:
                return kind
            faults.append(f"{kind} said: {done.stderr.strip().partition(chr(10))[0]}")
    raise UsageError(
        "a trial needs a sandbox: start Docker or, on Linux, install bubblewrap 0.8 or later, as "
        f"with `apt install bubblewrap` ({'; '.join(faults)})"
    )
