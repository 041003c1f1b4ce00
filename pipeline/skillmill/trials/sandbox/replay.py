"""A Dockerfile replayed in bubblewrap, to make the root that each of a task's trials copies."""

import glob
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from skillmill.trials.sandbox import packages
from skillmill.trials.sandbox.bubblewrap import CONTEXT, SHARED_ETC, Box, Image
from skillmill.trials.sandbox.dockerfile import Dockerfile, Step
from skillmill.trials.sandbox.needs import Needs
from skillmill.trials.task_settings import TaskSettings
from skillmill.trials.tasks import Broken, Unsupported

_BASE_IMAGE = re.compile(r"(?i)(?:docker\.io/)?(?:library/)?(?:ubuntu|debian|python)(?:[:@ ].*)?")
_IGNORED = ("CMD", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "SHELL", "STOPSIGNAL", "VOLUME")
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_ETC = {
    "passwd": "root:x:0:0:root:/root:/bin/bash\n",
    "group": "root:x:0:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}
_COPY = """
target=$1; shift
for source; do
  if [ -d "$source" ]; then source=$source/.; target=$target/; fi
  mkdir -p "${target%/*}/" && cp -RP --preserve=mode,timestamps "$source" "$target" || exit
done
"""


def review(dockerfile: Dockerfile, context: Path, needs: Needs) -> None:
    """Refuse a Dockerfile that cannot be replayed, before anything is installed for it."""
    stages = 0
    for step in dockerfile:
        match step.instruction:
            case "FROM" if stages or not _BASE_IMAGE.fullmatch(step.text):
                raise Unsupported(f"{step} needs Docker, for its image")
            case "FROM":
                stages += 1
            case "RUN":
                needs.add(step.script, f"Dockerfile, line {step.line},")
            case "COPY" | "ADD" if _is_plain_copy(step):
                if "$" not in step.text:
                    _sources(step, step.words({})[:-1], context)
            case "USER" if step.text.partition(":")[0] in ("root", "0"):
                pass
            case "ENTRYPOINT" if step.text == "[]":
                pass
            case other if other not in ("ARG", "ENV", "WORKDIR", *_IGNORED):
                raise Unsupported(f"{step} needs Docker")


def lacking(system_packages: Iterable[str]) -> list[str]:
    """Name the packages that a sandbox on this machine would not have."""
    names = dict.fromkeys(package.partition("=")[0] for package in system_packages)
    return [name for name in names if not _is_provided(name)]


def _is_provided(package: str) -> bool:
    if package.startswith("python"):
        # The sandbox has a Python, which sees none of the system's libraries.
        return bool(re.fullmatch(r"python[\d.]*(?:-(?:pip|venv|dev|full|is-python3))?", package))
    return any(Path(folder, package).exists() for folder in ("/usr/bin", "/usr/share/doc"))


async def replay(
    dockerfile: Dockerfile, context: Path, needs: Needs, settings: TaskSettings, folder: Path
) -> Image:
    limits = settings.environment
    root, venv = folder / "root", folder / "venv"
    installed = packages.installed(needs.python.values(), limits.build_timeout_sec)
    packages.write_venv(venv, installed)
    _lay_out(root)
    box = Box(Image(root=root, venv=venv, packages=installed, memory=limits.memory_bytes), context)
    workdir, arguments = "/", dict[str, str]()
    env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}
    # Numerical libraries would otherwise reserve memory for a thread on each of the host's cores.
    env |= {"LANG": "C.UTF-8", "OMP_NUM_THREADS": str(max(1, round(limits.cpus)))}
    try:
        for step in dockerfile:
            known, command = arguments | env, None
            match step.instruction:
                case "ARG":
                    arguments |= _pairs(step.words(known))
                case "ENV":
                    env |= _pairs(step.words(known))
                case "WORKDIR":
                    workdir = posixpath.join(workdir, " ".join(step.words(known)))
                    command = ["mkdir", "-p", workdir]
                case "COPY" | "ADD":
                    *names, target = step.words(known)
                    target = posixpath.join(workdir, target)
                    command = ["sh", "-c", _COPY, "COPY", target, *_sources(step, names, context)]
                case "RUN":
                    command = ["bash", "-c", step.script]
            if command:
                box.image = box.image.model_copy(update={"env": tuple(known.items())})
                cwd = workdir if step.instruction == "RUN" else "/"
                await _run(box, step, command, cwd, limits.build_timeout_sec)
    finally:
        await box.stop()
    final = {"workdir": workdir, "env": tuple((env | limits.env).items())}
    return box.image.model_copy(update=final)


async def _run(box: Box, step: Step, command: list[str], cwd: str, seconds: float) -> None:
    try:
        done = await box.run(command, cwd=cwd, seconds=seconds)
    except TimeoutError:
        raise Unsupported(f"{step} took over {seconds:g} s") from None
    if done.status:
        last = done.err.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unsupported(f"{step} failed outside Docker: {last or f'status {done.status}'}")


def _is_plain_copy(step: Step) -> bool:
    if "\n" in step.text or not all(flag.startswith(("--chown", "--link")) for flag in step.flags):
        return False
    sources = step.words({})[:-1]
    return step.instruction == "COPY" or not any(
        "://" in source or source.endswith(_ARCHIVES) for source in sources
    )


def _sources(step: Step, patterns: list[str], context: Path) -> list[str]:
    if not patterns:
        raise Broken(f"{step} needs a source and a target")
    found = []
    for pattern in patterns:
        inside = posixpath.normpath(f"/{pattern}").lstrip("/") or "."
        if not (names := glob.glob(inside, root_dir=context, include_hidden=True)):
            raise Broken(f"its Dockerfile copies environment/{inside}, which is absent")
        found += [f"{CONTEXT}/{name}" for name in sorted(names)]
    return found


def _pairs(words: list[str]) -> dict[str, str]:
    if words and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _lay_out(root: Path) -> None:
    for name in ("etc", "home", "opt", "root", "tmp", "var/tmp", ".local/bin"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / name).symlink_to(f"usr/{name}")
    for name in SHARED_ETC:
        (root / "etc" / name).symlink_to(f"/.host/etc/{name}")
    for name, text in _ETC.items():
        (root / "etc" / name).write_text(text)
