"""S3 and Google Cloud Storage through obstore, with credentials from each cloud's own library."""

import functools
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError, GenericError, PreconditionError
from obstore.store import GCSStore, S3Store

from skillmill.core.errors import UsageError

_EXTRAS = {"s3": "aws", "gs": "gcp"}
# obstore's default allows 30 seconds for a whole transfer.
_CLIENT: Any = {"allow_http": True, "timeout": "1h", "read_timeout": "5m"}

_s3_options: Mapping[str, Any] = {}
_google_login: Callable[[], Any] | None = None


def configure(s3_options: Mapping[str, Any], google_login: Callable[[], Any] | None) -> None:
    """Set the arguments of a boto3 client, and a function that returns Google credentials."""
    global _s3_options, _google_login
    _s3_options, _google_login = s3_options, google_login
    _connect.cache_clear()


def read(url: str) -> tuple[bytes, Any]:
    """Return an object's content, and its version for `write_if`."""
    with _located(url) as (store, key):
        reply = store.get(key)
        version = {name: value for name in ("e_tag", "version") if (value := reply.meta[name])}
        return bytes(reply.bytes()), version


def read_range(url: str, start: int, end: int) -> bytes:
    with _located(url) as (store, key):
        try:
            return bytes(store.get_range(key, start=start, end=end))
        except GenericError:
            # A store cuts a range short at the object's end, but refuses one that starts past it.
            if store.head(key)["size"] > start:
                raise
    return b""


def write(url: str, data: bytes) -> None:
    with _located(url) as (store, key):
        store.put(key, data, use_multipart=False)


def write_if(url: str, data: bytes, version: Any) -> bool:
    """Write only if the object still has this version or, given None, does not exist."""
    with _located(url) as (store, key), suppress(AlreadyExistsError, PreconditionError):
        store.put(key, data, mode=version or "create", use_multipart=False)
        return True
    return False


def exists(url: str) -> bool:
    with suppress(FileNotFoundError), _located(url) as (store, key):
        return bool(store.head(key))
    return False


def sizes(folder: str) -> dict[str, int]:
    with _located(folder) as (store, prefix):
        listed = {item["path"]: item["size"] for item in store.list(prefix).collect()}
    # A console marks a folder with an empty object, which obstore lists without its last slash.
    folders = {prefix.rstrip("/"), *(key.rpartition("/")[0] for key in listed)}
    return {key.removeprefix(prefix): listed[key] for key in sorted(listed.keys() - folders)}


def etags(folder: str) -> dict[str, str]:
    """Map the URL of each object under a folder to its ETag, if the store lists one."""
    with _located(f"{folder}/") as (store, prefix):
        items = (item for item in store.list(prefix).collect() if item["e_tag"])
        return {f"{folder}/{item['path'].removeprefix(prefix)}": item["e_tag"] for item in items}


def delete(urls: Sequence[str]) -> None:
    def delete_one(url: str) -> None:
        with suppress(FileNotFoundError), _located(url) as (store, key):
            store.delete(key)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(delete_one, urls))


class RangedFile(io.RawIOBase):
    """An object as a file that fetches only the bytes that are read."""

    def __init__(self, url: str) -> None:
        with _located(url) as (store, key):
            self._url, self._position, self._size = url, 0, int(store.head(key)["size"])

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self.seek(self._size if size < 0 else min(start + size, self._size))
        with _located(self._url) as (store, key):
            return bytes(store.get_range(key, start=start, end=end)) if end > start else b""


@contextmanager
def _located(url: str) -> Iterator[tuple[Any, str]]:
    """Yield a URL's store and key, and raise whatever goes wrong as an OSError of one line."""
    scheme, _, path = url.partition("://")
    bucket, _, key = path.partition("/")
    if scheme not in _EXTRAS:
        raise UsageError(f"{url} is not a folder, a gs:// URL or an s3:// URL")
    try:
        yield _connect(scheme, bucket), key
    except ImportError:
        raise UsageError(f"{scheme}:// needs skillmill's `{_EXTRAS[scheme]}` extra") from None
    except Exception as error:
        cause = " ".join(str(error).partition("\n\nDebug source")[0].split())
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in cause:
            raise FileNotFoundError(f"{url} does not exist") from error
        raise OSError(f"{url}: {cause}") from error


@functools.cache
def _connect(scheme: str, bucket: str) -> S3Store | GCSStore:
    return _s3(bucket) if scheme == "s3" else _gcs(bucket)


def _s3(bucket: str) -> S3Store:
    import boto3
    from botocore.exceptions import ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = boto3.Session(**{k: v for k, v in _s3_options.items() if k.startswith("aws_")})
    # boto3 renews temporary credentials when they have 10 to 15 minutes left.
    login = Boto3CredentialProvider(session, ttl=timedelta(minutes=10))
    # obstore reads no profile and follows no redirect, so boto3 finds the region and endpoint.
    client = session.client("s3", **_s3_options)
    try:
        reply = client.head_bucket(Bucket=bucket)
    except ClientError as refusal:
        reply = refusal.response
    headers = reply["ResponseMetadata"]["HTTPHeaders"]
    region = headers.get("x-amz-bucket-region", client.meta.region_name)
    endpoint = session.client("s3", **{**_s3_options, "region_name": region}).meta.endpoint_url
    bundle = _s3_options.get("verify") or session._session.get_config_variable("ca_bundle")
    return S3Store(
        bucket,
        region=region,
        aws_endpoint_url_s3=endpoint,  # `endpoint` would lose to the variable of this name
        disable_bulk_delete=True,
        credential_provider=login,
        client_options=_CLIENT
        | ({"root_certificate": Path(bundle).read_bytes()} if bundle else {}),
    )


def _gcs(bucket: str) -> GCSStore:
    import google.auth
    from obstore.auth.google import GoogleCredentialProvider

    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        return GCSStore(bucket, base_url=emulator, skip_signature=True, client_options=_CLIENT)
    with suppress(google.auth.exceptions.DefaultCredentialsError):
        scopes = ["https://www.googleapis.com/auth/cloud-platform"]
        credentials = _google_login() if _google_login else google.auth.default(scopes)[0]
        if credentials:
            login = GoogleCredentialProvider(credentials)
            return GCSStore(bucket, credential_provider=login, client_options=_CLIENT)
    # A public bucket can be read without credentials.
    return GCSStore(bucket, skip_signature=True, client_options=_CLIENT)
