"""Skills that a site serves itself: an archive, a lone SKILL.md, or a folder of files."""

import hashlib
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlsplit

from skillmill.core.records import digest
from skillmill.sources import archives, limits, targets, trees
from skillmill.sources.archives import MemoryTree
from skillmill.sources.http.transport import Reply
from skillmill.sources.http.web import Web, joined
from skillmill.sources.mechanisms import items
from skillmill.sources.records import CrawlError
from skillmill.sources.targets import Target

_MOST_OWNERS = 25


def download(web: Web, target: Target) -> tuple[str, MemoryTree] | list[Target]:
    """Return a download's digest and files, or the targets that the server points to instead."""
    if target.kind == "files":
        return _files(web, target)
    reply = web.get(target.url)
    if target.kind == "archive" and (leads := _leads(web, reply, target)):
        return leads
    data = _content(reply)
    sha256 = hashlib.sha256(data).hexdigest()
    if target.sha256 not in (None, sha256):
        raise CrawlError("digest_mismatch", f"its SHA-256 is {sha256}, not the one that is listed")
    if target.kind == "archive":
        return sha256, archives.unpack(data)
    tree = MemoryTree()
    tree.add("SKILL.md", trees.REGULAR, data)
    return sha256, tree


def _content(reply: Reply) -> bytes:
    if reply.code in (403, 423) and not reply.is_html:
        # A moderator's block is no outage: the last copy must not stand in.
        raise CrawlError("not_found", f"the site withholds it (HTTP {reply.code})")
    return reply.content()


def _leads(web: Web, reply: Reply, target: Target) -> list[Target]:
    """ClawHub answers with JSON for a skill that lives on GitHub, and 409 for a shared slug."""
    if reply.code == 200 and reply.body.lstrip().startswith(b"{"):
        found = targets.repository_in(items.query("repo", reply.json()))
        return [found] if found else []
    asked = dict(parse_qsl(urlsplit(target.url).query))
    if reply.code != 409 or "ownerHandle" in asked or not (slug := asked.get("slug")):
        return []
    # Only the skill's own route names the owners. The listed version is that of just one of them.
    choices = web.get(joined(target.url, f"skills/{quote(slug, safe='')}"))
    owners = items.query("matches[].ownerHandle", replace(choices, code=200).json()) or []
    leads = (
        items.archive(target.url, f"{owner}/{slug}", f"?slug={slug}&ownerHandle={owner}")
        for owner in owners[:_MOST_OWNERS]
    )
    return [lead for lead in leads if lead]


def _files(web: Web, target: Target) -> tuple[str, MemoryTree]:
    if len(target.files) > limits.BUNDLE_FILES:
        raise CrawlError("too_large", f"it lists more than {limits.BUNDLE_FILES:,} files")
    tree, total, hashes = MemoryTree(), 0, []
    for path in sorted({archives.safe_path(name) for name in target.files}):
        reply = web.get(target.url + quote(path, errors="replace"))
        if trees.is_skill_file(path):
            _content(reply)
        elif reply.code not in (200, 404, 410):
            raise reply.failure()
        data = reply.body if reply.code == 200 else None
        if (total := total + len(reply.body)) > limits.UNPACKED_BYTES:
            raise CrawlError("too_large", f"it is larger than {limits.mib(limits.UNPACKED_BYTES)}")
        tree.add(path.encode(errors="replace").decode(), trees.REGULAR, data)
        hashes += [path, "" if data is None else hashlib.sha256(data).hexdigest()]
    return digest(*hashes), tree
