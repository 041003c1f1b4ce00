"""A task's Python packages for bubblewrap, installed once and cached.

Only wheels are taken, so nothing that a task names is run outside a sandbox.
"""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from skillmill.core.records import digest
from skillmill.trials.tasks import Unsupported

PYTHON = f"python{sysconfig.get_python_version()}"
BASE = "/.host/python"
"""Where a sandbox sees the Python that skillmill runs on; likewise the next two."""
PACKAGES = "/.host/packages"
VENV = "/.host/venv"
INSTALLER = Path(__file__).with_name("installer.sh")
INSTALLERS = ("apt", "apt-get", "curl", "uv", "uvx")


def installed(requirements: Iterable[str], seconds: float) -> Path:
    """Return a folder that holds these packages."""
    wanted = sorted(set(requirements) - {"pip"})
    folder = user_cache_path("skillmill") / "packages" / digest(sys.version, *wanted)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            if wanted:
                _install(draft, wanted, seconds)
            # `python -m pip install` then succeeds, as the other installers do.
            (draft / "pip.py").touch()
            draft.rename(folder)
    return folder


def write_venv(folder: Path, packages: Path) -> None:
    """Lay out a virtual environment whose paths are all those that a sandbox sees."""
    programs, libraries = folder / "bin", folder / "lib"
    programs.mkdir(parents=True)
    (libraries / PYTHON).mkdir(parents=True)
    (libraries / PYTHON / "site-packages").symlink_to(PACKAGES)
    (folder / "pyvenv.cfg").write_text(f"home = {BASE}/bin\ninclude-system-site-packages = false\n")
    for script in packages.glob("bin/*"):
        if script.is_file() and (text := script.read_bytes()).startswith(b"#!"):
            # The first line that pip wrote becomes a comment.
            _program(programs / script.name, f"#!{VENV}/bin/python\n".encode() + text)
    for name in (*INSTALLERS, "pip", "pip3"):
        _program(programs / name, INSTALLER.read_bytes())
    for name in ("python", "python3", PYTHON):
        (programs / name).unlink(missing_ok=True)
        (programs / name).symlink_to(f"{BASE}/bin/python")
    # A Python that was built as a shared library looks for it where it was installed.
    for library in Path(sys.base_prefix).glob(f"lib/lib{PYTHON}*.so*"):
        (libraries / library.name).symlink_to(f"{BASE}/lib/{library.name}")


def _install(site: Path, wanted: list[str], seconds: float) -> None:
    # -P keeps a `pip.py` in the current folder, which may be a stranger's, from being run.
    pip = [sys.executable, "-P", "-m", "pip", "install"]
    pip += ["--quiet", "--no-input", "--only-binary=:all:"]
    try:
        done = subprocess.run(
            [*pip, "--target", site, *wanted], capture_output=True, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise Unsupported(f"its Python packages took over {seconds:g} s to install") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line.lower()]
        causes = [line for line in errors if "No matching" in line or "Cannot install" in line]
        cause = (causes or errors or [done.stderr])[-1].removeprefix("ERROR: ")
        raise Unsupported(f"pip cannot install its packages from wheels for {PYTHON}: {cause}")


def _program(file: Path, text: bytes) -> None:
    file.write_bytes(text)
    file.chmod(0o755)
