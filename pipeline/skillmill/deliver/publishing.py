"""Putting a release on the Hugging Face Hub.

Only the manifest and the files that it lists are sent. Large files go first, to storage that nobody
sees and that a later attempt finds again. One commit then replaces the whole release, and the tag
comes last. So an upload that is cut never shows as a release, and needs no state here to resume.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, get_token
from huggingface_hub.hf_api import RepoFile

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.warehouse import caveats, hub, storage, takedowns
from skillmill.warehouse.hub import Dataset
from skillmill.warehouse.layout import MANIFEST
from skillmill.warehouse.releases import Release, parse_manifest

BYTES_PER_BATCH = 256 << 20
"""Xet finds data again only once its batch is finished, so this is what a cut can waste."""

_TAG = re.compile(r"(?!main$|.*\.\.|.*\.$|.*\.lock$)\w[\w.-]*", re.ASCII)
_OUR_FOLDERS = ("data/", "index/", "attribution/")


class Change(NamedTuple):
    file: str
    change: Literal["send", "delete", "leave"]
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Remote:
    """What the Hub has under a name. With no fields given, nothing."""

    commit: str | None = None
    private: bool = False
    sizes: Mapping[str, int] = field(default_factory=dict)
    tags: Sequence[str] = ()
    manifest: Mapping[str, Any] | None = None


def destination(typed: str, tag: str) -> Dataset:
    dataset = hub.read_name(typed)
    if dataset.revision:
        raise UsageError(f"give the name alone, and --tag {dataset.revision}")
    if not _TAG.fullmatch(tag):
        raise UsageError(f"{tag!r} cannot be a tag: write one such as v1.0")
    return Dataset(dataset.repo, tag)


def require_publishable(release: Release) -> None:
    if cause := caveats.why_not_redistributable(release.manifest):
        raise UsageError(f"release {release.name} is not for redistribution: {cause}")
    if release.layout:
        latest = release.layout.releases()[-1]
        if takedowns.may_hold_denied_text(release.layout, release.name, latest):
            raise UsageError(
                f"release {release.name} may hold what release {latest} takes down: publish that"
            )


def require_token() -> None:
    if not get_token():
        raise UsageError("publishing needs a token that can write: run `hf auth login`")


def look_at(dataset: Dataset) -> Remote:
    api, repo = HfApi(), dataset.repo
    with hub.explained(dataset):
        try:
            info = api.dataset_info(repo)
        except errors.RepositoryNotFoundError:
            return Remote()
        tree = api.list_repo_tree(repo, recursive=True, revision=info.sha, repo_type="dataset")
        sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
        tags = sorted(tag.name for tag in api.list_repo_refs(repo, repo_type="dataset").tags)
    manifest = _manifest(Dataset(repo, info.sha)) if MANIFEST in sizes else None
    return Remote(
        commit=info.sha, private=bool(info.private), sizes=sizes, tags=tags, manifest=manifest
    )


def is_published(release: Release, dataset: Dataset, remote: Remote) -> bool:
    """Whether the tag already holds this release. A tag that holds another is never moved."""
    if dataset.revision not in remote.tags:
        return False
    if _manifest(dataset) != release.manifest:
        raise UsageError(f"{dataset} is another release: give this one a --tag of its own")
    return True


def plan(release: Release, dataset: Dataset, remote: Remote, *, private: bool) -> list[Change]:
    """Say what becomes of each file. The publisher's own files, such as a paper, are left."""
    name, earlier = Dataset(dataset.repo), remote.manifest
    if private and remote.commit and not remote.private:
        raise UsageError(f"{name} is already public: make it private on the Hub first")
    if earlier is None and (others := [p for p in remote.sizes if not _comes_with_a_repo(p)]):
        raise UsageError(f"{name} holds {others[0]}, and no release: choose another name")
    if earlier and earlier["created_at"] > release.manifest["created_at"]:
        raise UsageError(
            f"{name} has release {earlier['release']}, which was built later than {release.name}: "
            "an older one could bring back what was taken down"
        )
    sent = [*release.manifest["files"], MANIFEST]
    changes = [Change(p, "send", os.path.getsize(storage.join(release.folder, p))) for p in sent]
    for path in sorted(remote.sizes.keys() - sent):
        stale = path.startswith(_OUR_FOLDERS) or (earlier and path in earlier["files"])
        changes.append(Change(path, "delete" if stale else "leave", remote.sizes[path]))
    return changes


def upload(
    release: Release, dataset: Dataset, remote: Remote, changes: Sequence[Change], *, private: bool
) -> None:
    api, repo = HfApi(), dataset.repo
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        CommitOperationDelete(one.file) for one in changes if one.change == "delete"
    ]
    try:
        with hub.explained(dataset):
            if remote.commit is None:
                api.create_repo(repo, repo_type="dataset", private=private)
            for batch in _batches(release, changes):
                # Otherwise the Hub would silently pass over what the data set's .gitignore names.
                api.preupload_lfs_files(repo, batch, repo_type="dataset", gitignore_content="#\n")
                operations += batch
            commit = api.create_commit(
                repo,
                operations,
                commit_message=f"Release {release.name}",
                repo_type="dataset",
                parent_commit=remote.commit,
            )
            api.create_tag(
                repo, tag=str(dataset.revision), revision=commit.oid, repo_type="dataset"
            )
    except RunError as error:
        raise RunError(f"{str(error).rstrip('.')}. Run the same command to resume") from error


def note_history(release: Release, dataset: Dataset, remote: Remote) -> None:
    if remote.manifest is None or remote.manifest == release.manifest:
        return
    tags = f" and under the tags {', '.join(remote.tags)}" if remote.tags else ""
    progress.note(f"Earlier releases stay in the history of {dataset.repo}{tags}.")
    if withheld := "; ".join(_newly_withheld(release.manifest, remote.manifest)):
        progress.note(
            f"warning: they may hold {withheld}. To remove them, run "
            f"`hf repos delete {dataset.repo} --repo-type dataset` and publish again"
        )


def _newly_withheld(manifest: Mapping[str, Any], earlier: Mapping[str, Any]) -> Iterator[str]:
    deny = manifest["settings"].get("deny", {})
    if deny.get("entries") and deny != earlier["settings"].get("deny"):
        yield "skills that this release takes down"
    removes = manifest["settings"].get("personal_data", "report") != "report"
    if removes and caveats.releases_personal_data(earlier):
        yield "personal data that this release leaves out"
    if caveats.only_counts_drops(manifest) and not caveats.only_counts_drops(earlier):
        yield "the names of dropped skills"


def _manifest(dataset: Dataset) -> dict[str, Any]:
    data = hub.manifest_file(dataset).read_bytes()
    return parse_manifest(f"{dataset}/{MANIFEST}", data, "restore it, or choose another name")


def _comes_with_a_repo(path: str) -> bool:
    return path == "README.md" or path.startswith(".")


def _batches(release: Release, changes: Sequence[Change]) -> Iterator[list[CommitOperationAdd]]:
    batch, size = [], 0
    for one in (one for one in changes if one.change == "send"):
        batch.append(CommitOperationAdd(one.file, storage.join(release.folder, one.file)))
        if (size := size + one.bytes) >= BYTES_PER_BATCH:
            yield batch
            batch, size = [], 0
    yield batch
