"""Data sets on the Hugging Face Hub: their names, their download, and the client's errors.

A release is read at one commit. Each file is checked against the manifest before it takes its place
in the user's cache folder, so a file that is there is sound.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
from huggingface_hub import dataset_info, errors, hf_hub_download, list_repo_files
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from platformdirs import user_cache_dir

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.warehouse import checksums, storage
from skillmill.warehouse.layout import MANIFEST
from skillmill.warehouse.releases import Release, damaged, parse_manifest, require_name

_NAME = re.compile(
    r"(?:hf://|https://(?:huggingface|hf)\.co/(?=datasets/))?(?:datasets/)?+"
    r"([^/@]+/[^/@]+)(?:@(\w[\w.-]*))?/?",
    re.ASCII,
)
_PLACE = re.compile(r"(hf://(?:datasets/)?+[^/]+/[^/]+)/(.*)")
_TELL_ITS_PUBLISHER = "tell its publisher, or read another tag"
_LOG_IN = "run `hf auth login`, or set HF_TOKEN"
_THREADS = 8


class Dataset(NamedTuple):
    repo: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"hf://datasets/{self.repo}" + (f"@{self.revision}" if self.revision else "")


def read_name(typed: str) -> Dataset:
    """Read `OWNER/NAME[@TAG]`, bare or after `hf://`, `hf://datasets/` or the Hub's address."""
    if not (found := _NAME.fullmatch(typed.strip())):
        raise UsageError(f"{typed} is no data set's name: write hf://datasets/OWNER/NAME")
    try:
        validate_repo_id(found[1])
    except errors.HFValidationError as error:
        raise UsageError(str(error)) from None
    return Dataset(found[1], found[2])


def read_place(typed: str) -> tuple[Dataset, str]:
    """Read an `hf://` name that may go on to a path within the data set."""
    found = _PLACE.fullmatch(typed)
    return (read_name(found[1]), found[2]) if found else (read_name(typed), "")


@contextmanager
def explained(dataset: Dataset) -> Iterator[None]:
    """Turn the client's errors into one line."""
    try:
        yield
    except errors.GatedRepoError:
        raise UsageError(f"{dataset} is gated: accept its terms, and {_LOG_IN}") from None
    except errors.RepositoryNotFoundError:
        raise UsageError(f"there is no {dataset}; if it is private, {_LOG_IN}") from None
    except errors.RevisionNotFoundError:
        raise UsageError(f"{Dataset(dataset.repo)} has no tag {dataset.revision}") from None
    except (httpx2.HTTPError, OSError, RuntimeError, ValueError) as error:
        # The client wraps the cause of a failed transfer.
        wrapped = isinstance(error, RuntimeError | errors.LocalEntryNotFoundError)
        cause = (wrapped and error.__cause__) or error
        if not isinstance(cause, errors.HfHubHTTPError):
            raise RunError(f"{dataset} failed: {cause}") from error
        status = cause.response.status_code
        said = f"HTTP {status}, {cause.server_message or cause.response.reason_phrase}"
        if status in (401, 403) and cause is error:
            raise UsageError(f"the Hub refuses access to {dataset} ({said}): {_LOG_IN}") from None
        raise RunError(f"{dataset} failed: {said}") from error


def listing(dataset: Dataset, timeout: float) -> tuple[str, list[str]]:
    """Return the commit that a name stands for now, and its files."""
    repo, revision = dataset
    with explained(dataset):
        commit = dataset_info(repo, revision=revision, timeout=timeout, expand=["sha"]).sha
        return str(commit), list_repo_files(repo, repo_type="dataset", revision=commit)


def manifest_file(dataset: Dataset) -> Path:
    """Return it in the client's cache, which answers offline too, in a folder named by commit."""
    with explained(dataset):
        try:
            return Path(download(dataset, MANIFEST))
        except errors.RemoteEntryNotFoundError:
            raise UsageError(f"{dataset} is no release: it has no {MANIFEST}") from None


def find_published(location: str, name: str | None) -> Release:
    """Download what is not yet at hand, and return the release as found on this machine."""
    dataset = read_name(location)
    if name is not None and not dataset.revision:
        dataset = Dataset(dataset.repo, str(name).zfill(4) if str(name).isdecimal() else name)
        name = None
    file = manifest_file(dataset)
    data, commit = file.read_bytes(), file.parent.name
    manifest = parse_manifest(f"{dataset}/{MANIFEST}", data, _TELL_ITS_PUBLISHER)
    require_name(str(dataset), manifest, name)
    home = os.path.join(user_cache_dir("skillmill"), "releases", digest(dataset.repo, commit))
    folder, files = storage.join(home, "public"), manifest["files"]
    if absent := [path for path in files if not storage.exists(storage.join(folder, path))]:
        size = sum(files[path]["bytes"] for path in absent)
        progress.note(f"Downloading {size / 1e6:,.1f} MB of {dataset} to {folder}")
        os.makedirs(home, mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home) as staging, ThreadPoolExecutor(_THREADS) as pool:
            fetch = partial(_fetch, Dataset(dataset.repo, commit), files, staging, folder)
            list(pool.map(fetch, absent))
    if not storage.exists(storage.join(folder, MANIFEST)):
        storage.write(storage.join(folder, MANIFEST), data)
    remedy = "delete this copy, and it is fetched again"
    return Release(manifest["release"], folder, manifest, remedy=remedy)


def _fetch(
    dataset: Dataset, files: Mapping[str, Any], staging: str, folder: str, path: str
) -> None:
    with explained(dataset):
        try:
            arrived = download(dataset, path, local_dir=staging)
        except errors.RemoteEntryNotFoundError:
            raise damaged(f"{dataset}/{path}", "it is missing", _TELL_ITS_PUBLISHER) from None
    # The Hub invites edits to a card. `verify` reports them, and no query depends on it.
    if path != "README.md" and (fault := checksums.fault(arrived, files[path])):
        raise damaged(f"{dataset}/{path}", fault[1], _TELL_ITS_PUBLISHER)
    target = storage.join(folder, path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.replace(arrived, target)


def download(dataset: Dataset, path: str, local_dir: str | None = None) -> str:
    return hf_hub_download(
        dataset.repo, path, repo_type="dataset", revision=dataset.revision, local_dir=local_dir
    )
