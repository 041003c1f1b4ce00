"""The skills that agents wrote in trials. Each trial stores its own, and `pool` gathers them."""

import io
import json
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from skillmill.core import progress, provenance
from skillmill.core.errors import UsageError
from skillmill.core.provenance import Provenance
from skillmill.core.text import decode
from skillmill.deliver.library.folder import Files, Library
from skillmill.deliver.library.scripts import SCRIPT
from skillmill.trials import workspace
from skillmill.trials.arms import Offer, offers
from skillmill.trials.leaks import compare
from skillmill.trials.tasks import Task
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout


async def take_out(library: Library, where: str) -> None:
    """Add the skills in the present sandbox. If they cannot be read, the trial still counts."""
    with tempfile.TemporaryDirectory(prefix="skillmill-") as scratch:
        try:
            for skill in unpacked(await workspace.packed_skills(), Path(scratch), where):
                library.add(skill.folder, skill.read(), Provenance())
        except UsageError as error:
            progress.note(f"{where}: the agent's library is not kept: {error}")


def unpacked(archive: bytes, scratch: Path, where: str) -> tuple[Offer, ...]:
    """The skills in a sandbox's archive. `where` starts the note on one that cannot be read."""
    if not archive:
        return ()
    (file := scratch / "library.tar").write_bytes(archive)
    return offers(file, scratch, where)


def store(
    layout: Layout, trial_id: str, library: Library, task: Task, agent: str, model: str
) -> None:
    """Keep a trial's library, without its drafts, and complete each skill's provenance."""
    skills = {name: files for name in library.names() if (files := library.read(name))}
    if not skills:
        return
    texts = ((name, decode(data) or "") for name in skills for data in skills[name].values())
    copied = {leak.skill_id for leak in compare(texts, [task]) if leak.kind == "solution"}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, files in skills.items():
            noted = _origin(files)
            origin = Provenance(
                agent=agent,
                model=model,
                task=noted.task or task.name,
                repeats_answer=noted.repeats_answer or name in copied,
            )
            for path, data in (files | {provenance.FILE: origin.encode()}).items():
                zipped.writestr(f"{name}/{path}", data)
    storage.write(_location(layout, trial_id), archive.getvalue())


def pool(layout: Layout, trial_ids: Iterable[str], library: Library) -> None:
    """Add what these trials wrote, whichever run paid for them."""
    before = library.names()
    scripts = {library.read(name).get(SCRIPT) for name in before}
    for trial_id in trial_ids:
        if not storage.exists(location := _location(layout, trial_id)):
            continue
        skills: dict[str, dict[str, bytes]] = defaultdict(dict)
        with zipfile.ZipFile(io.BytesIO(storage.read(location))) as zipped:
            for member in zipped.namelist():
                name, _, path = member.partition("/")
                skills[name][path] = zipped.read(member)
        for name, files in skills.items():
            # The same script, saved again, differs only in the call that its SKILL.md shows.
            if SCRIPT not in files or files[SCRIPT] not in scripts:
                library.add(name, files, _origin(files))
            scripts.add(files.get(SCRIPT))
    progress.note(f"skills added to {library.root}: {len(library.names()) - len(before)}")


def _origin(files: Files) -> Provenance:
    return Provenance(**json.loads(files[provenance.FILE]))


def _location(layout: Layout, trial_id: str) -> str:
    return layout.private("trials", "written", f"{trial_id}.zip")
