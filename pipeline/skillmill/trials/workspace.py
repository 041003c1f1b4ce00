"""Putting skills and scripts into the present sample's sandbox, of either kind."""

import io
import math
import shlex
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from inspect_ai.util import sandbox

from skillmill.core.hosts import HOSTS
from skillmill.core.records import File, content_hash
from skillmill.core.text import decode, unix_line_ends
from skillmill.trials.arms import Offer
from skillmill.trials.sandbox.provider import Bubblewrap
from skillmill.trials.task_settings import Phase, Script

SKILLS = "/skills"

_SECONDS = 120
_LINK = """
link() { mkdir -p "${2%/*}/" && { rmdir "$2"; ln -sT "$1" "$2"; } 2>/dev/null || :; }
"""
_READ = r"""
for name; do
  [ -f "/logs/verifier/$name" ] && printf + && head -c 3000000 "/logs/verifier/$name" | tr -d '\0'
  printf '\0'
done
"""
_LISTING = f"""
cd {SKILLS} && find . -type f -perm -u+x -not -path '*/__pycache__/*' -exec sha256sum {{}} +
echo && find . -type f -not -perm -u+x -not -path '*/__pycache__/*' -exec sha256sum {{}} +
"""


async def install(skills: Sequence[Offer], links: Mapping[str, str]) -> dict[str, str]:
    """Put skills in one folder, link to it from wherever they may be sought, and hash them."""
    homes = sorted({host.reads[0] for host in HOSTS.values()})
    lines = [f'link {SKILLS} "$HOME"/{home}/skills' for home in homes]
    for place, path in links.items():
        if place != SKILLS:
            lines.append(shlex.join(["link", f"{SKILLS}/{path}".removesuffix("/."), place]))
    script = "\n".join([_LINK, *lines, _LISTING if skills else ""])
    return _hashes(await _unpack({skill.folder: skill.files for skill in skills}, SKILLS, script))


async def skills_now() -> dict[str, str]:
    """Map the folder of each skill that is now installed to its content hash."""
    listing = await sandbox().exec(["sh", "-c", _LISTING], cwd="/", timeout=_SECONDS)
    return _hashes(listing.stdout)


def _hashes(listing: str) -> dict[str, str]:
    """The listing has the executable files, then a blank line, and then the rest."""
    files, mode = [], 0o100755
    for line in listing.splitlines():
        sha256, _, path = line.partition("  ./")
        if path:
            files.append(File(path, sha256, 0, mode))
        elif not line:
            mode = 0o100644
    names = (file.path.rpartition("/") for file in files)
    bundles: dict[str, list[File]] = {
        folder: [] for folder, _, name in names if name.lower() == "skill.md"
    }
    for file in files:
        if around := [folder for folder in bundles if file.path.startswith(f"{folder}/")]:
            folder = max(around, key=len)
            bundles[folder].append(File(file.path[len(folder) + 1 :], file.sha256, 0, file.mode))
    return {folder: content_hash(bundle) for folder, bundle in bundles.items() if bundle}


async def end_processes() -> None:
    try:
        box = sandbox().as_type(Bubblewrap).box
    except TypeError:
        await sandbox().exec(["sh", "-c", "kill -9 -1"], cwd="/", user="root", timeout=_SECONDS)
    else:
        await box.stop()


async def run_script(script: Script, phase: Phase, seconds: float) -> str:
    """Copy in a verifier or oracle, run it with `/logs/verifier` empty, and give its output."""
    place, other = script.places
    prepare = f"""
        chmod -R u+rwx /logs {other} 2>/dev/null; rm -rf /logs/verifier {other} &&
        mkdir -p /logs/verifier /logs/agent && ln -s {place} {other}
    """
    await _unpack({".": script.file.parent}, place, prepare, mend_scripts=True)
    env = {name: value for name, value in phase.env.items() if "${" not in value}
    command = ["sh", "-c", 'exec bash "$0" 2>&1', f"{place}/{script.file.name}"]
    done = await sandbox().exec(command, env=env, timeout=math.ceil(seconds), timeout_retry=False)
    return done.stdout + done.stderr


async def results(*names: str) -> list[str | None]:
    """Read files in `/logs/verifier`, with None for each that is absent."""
    done = await sandbox().exec(["sh", "-c", _READ, "read", *names], cwd="/", timeout=_SECONDS)
    if not done.success:
        raise OSError(f"cannot read the verifier's results: {done.stderr}")
    return [text[1:] if text else None for text in done.stdout.split("\0")[:-1]]


async def _unpack(
    folders: Mapping[str, Path], place: str, then: str, *, mend_scripts: bool = False
) -> str:
    """Replace `place` with these folders of the host, and give a script's output."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, folder in folders.items():
            for file in sorted(folder.rglob("*")):
                if file.is_file() and file.resolve().is_relative_to(folder.resolve()):
                    data = file.read_bytes()
                    if mend_scripts and file.suffix == ".sh" and (text := decode(data)):
                        data = unix_line_ends(text).encode()
                    entry = tarfile.TarInfo(f"{name}/{file.relative_to(folder)}")
                    entry.size, entry.mode = len(data), file.stat().st_mode & 0o111 | 0o644
                    tar.addfile(entry, io.BytesIO(data))
    script = f"""
        chmod u+rwx /; chmod -R u+rwx {place} 2>/dev/null
        rm -rf {place} && mkdir {place} && tar -x -f - -C {place} || exit
        {then}
    """
    done = await sandbox().exec(["sh", "-c", script], archive.getvalue(), "/", timeout=_SECONDS)
    if not done.success:
        raise OSError(f"cannot write {place} in the sandbox: {done.stderr}")
    return done.stdout
