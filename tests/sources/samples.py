"""Registry entries and skills for the crawler's tests, and ways to look at a crawl."""

from collections import Counter

import zstandard

from skillmill.sources import finding
from skillmill.sources.archives import MemoryTree
from skillmill.sources.trees import LINK, REGULAR
from skillmill.warehouse import blobs, packs, storage
from support import prose


def skill(name):
    description = prose(f"{name} description", 12)[3:].strip()
    return f"---\nname: {name}\ndescription: {description}\n---\n{prose(name)}"


def entry(name, mechanism, location, **rest):
    return {"name": name, "mechanism": mechanism, "location": str(location), **rest}


def catalog(site, *repositories, name="catalog", **rest):
    """Serve a plain catalog of these repositories, and return its registry entry."""
    site.routes[f"/{name}.json"] = [{"repository": repository} for repository in repositories]
    return entry(name, "json_catalog", f"{site.url}/{name}.json", **rest)


def folders(layout, parts):
    return {f.path: f for part, _ in parts for f in blobs.get_folders(layout, part)}


def read(layout, file):
    return blobs.get(layout, file.sha256, file.pack)


def stored(layout):
    """Count the copies of each blob, packed or loose."""
    frames = [frame for pack in packs.names(layout) for frame in packs.read(layout, pack).values()]
    frames += (
        storage.read(layout.private("blobs", n)) for n in storage.names(layout.private("blobs"))
    )
    return Counter(map(zstandard.decompress, frames))


def texts(layout, crawl):
    """Map `repo:path` to the text of every SKILL.md."""
    return {
        f"{snapshot.repo}:{path}": read(layout, folder.files[0]).decode()
        for snapshot in crawl.snapshots
        for path, folder in folders(layout, snapshot.parts).items()
    }


def statuses(crawl):
    return {row.repo: row.status for row in crawl.repositories}


def write(root, files):
    for path, content in files.items():
        mode, text = content if isinstance(content, tuple) else (REGULAR, content)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if mode == LINK:
            (root / path).symlink_to(text)
        else:
            (root / path).write_bytes(text.encode() if isinstance(text, str) else text)
            (root / path).chmod(mode & 0o777)
    return str(root)


def in_memory(layout, files):
    tree = MemoryTree()
    for path, content in files.items():
        mode, text = content if isinstance(content, tuple) else (REGULAR, content)
        tree.add(path, mode, text.encode())
    writer = blobs.Writer(layout)
    contents = finding.find_skills(tree, writer.put).stored(writer)
    return folders(layout, contents.parts), contents.passed_over
