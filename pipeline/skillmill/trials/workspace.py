"""Putting skills and scripts into the present sample's sandbox, of either kind."""

import base64
import io
import math
import re
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from inspect_ai.util import ExecResult, sandbox

from skillmill.core.errors import UsageError
from skillmill.core.records import File
from skillmill.core.text import decode, unix_line_ends
from skillmill.trials.arms import Offer
from skillmill.trials.benches import Bench
from skillmill.trials.sandbox.dockerfile import SKILLS
from skillmill.trials.sandbox.provider import Bubblewrap
from skillmill.trials.task_settings import Phase, Script
from skillmill.trials.verdicts import Verdict, judge

_SECONDS = 120
_LARGEST_RESULT = 3_000_000
# Installed files are dated 1970, so any younger one is the agent's work.
_WRITTEN = f"""
cd {SKILLS} || exit
list() {{ find . -type f -mtime -10000 ! -path '*/__pycache__/*' "$@" -exec sha256sum {{}} +; }}
list -perm -u+x; echo; list ! -perm -u+x
"""
_LARGEST_LIBRARY = 5_000_000
# A stray SKILL.md at the top would make one skill of them all.
_PACK = f"""
tar -cf - --exclude=__pycache__ --anchored --no-wildcards --ignore-case \
  --exclude={SKILLS[1:]}/skill.md -C / {SKILLS[1:]} | head -c {_LARGEST_LIBRARY + 1} | base64"""


async def install(skills: Sequence[Offer]) -> None:
    if skills:
        await _unpack({skill.folder: skill.files for skill in skills}, f"tar -xf - -C {SKILLS}")


async def written() -> list[File]:
    """List the files among the skills that the agent has made or edited."""
    listing = await shell(_WRITTEN)
    files, mode = [], 0o100755
    for line in listing.stdout.splitlines():
        sha256, _, path = line.partition("  ./")
        if path:
            files.append(File(path, sha256, 0, mode))
        elif not line:
            mode = 0o100644
    return files


async def packed_skills() -> bytes:
    """A tar archive of the skills as the agent has left them."""
    archive = base64.b64decode((await shell(_PACK)).stdout)
    if len(archive) > _LARGEST_LIBRARY:
        raise UsageError(f"it would be larger than {_LARGEST_LIBRARY // 10**6} MB")
    return archive


async def end_processes() -> None:
    try:
        box = sandbox().as_type(Bubblewrap).box
    except TypeError:
        await sandbox().exec(["sh", "-c", "kill -9 -1"], cwd="/", user="root", timeout=_SECONDS)
    else:
        await box.stop()


async def shell(script: str, *arguments: str) -> ExecResult[str]:
    return await sandbox().exec(["sh", "-c", script, "sh", *arguments], cwd="/", timeout=_SECONDS)


async def copy_in(script: Script) -> None:
    """Put a verifier's or an oracle's folder in its places, and empty `/logs/verifier`."""
    place, other = script.places
    prepare = f"""
        old="{place} {other} /logs/verifier"
        rm -rf $old 2>/dev/null || {{ chmod u+rwx / /logs; chmod -R u+rwx $old; rm -rf $old; }} &&
        mkdir -p {place} /logs/verifier /logs/agent && ln -s {place} {other} && tar -xf - -C {place}
    """
    await _unpack({".": script.file.parent}, prepare, mend_scripts=True)


async def run_script(script: Script, phase: Phase, seconds: float) -> str:
    """Copy in a verifier or oracle, run it, and give its output."""
    await copy_in(script)
    env = {name: value for name, value in phase.env.items() if "${" not in value}
    command = ["sh", "-c", 'exec bash "$0" 2>&1', f"{script.places[0]}/{script.file.name}"]
    done = await sandbox().exec(command, env=env, timeout=math.ceil(seconds), timeout_retry=False)
    return done.stdout + done.stderr


async def results(*names: str) -> list[str | None]:
    """Read files in `/logs/verifier`, with None for each that is absent."""
    command = ["head", "-v", "-c", str(_LARGEST_RESULT), *(f"/logs/verifier/{n}" for n in names)]
    done = await sandbox().exec(command, cwd="/", timeout=_SECONDS)
    _, *parts = re.split(r"\n?==> /logs/verifier/(\S+) <==\n", done.stdout)
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    return [found.get(name) for name in names]


async def _unpack(folders: Mapping[str, Path], script: str, *, mend_scripts: bool = False) -> None:
    """Give a script an archive of these folders of the host."""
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
    done = await sandbox().exec(["sh", "-c", script], archive.getvalue(), "/", timeout=_SECONDS)
    if not done.success:
        raise OSError(f"cannot copy files into the sandbox: {done.stderr}")


async def verify(bench: Bench) -> Verdict:
    """End the agent's processes, and only then copy in the tests and run them."""
    await end_processes()
    phase = bench.settings.verifier
    try:
        output = await run_script(bench.verifier, phase, phase.timeout_sec)
    except TimeoutError:
        # Most verifiers run the agent's code, and `eval check` finds those that hang regardless.
        return Verdict(0, "timeout", f"the verifier took over {phase.timeout_sec:g} s")
    as_json, as_text, report = await results("reward.json", "reward.txt", "ctrf.json")
    return judge(as_text if as_json is None else as_json, report, output)
