"""S3 and Google Cloud Storage, through Beam's clients and with Beam's options.

Beam's FileSystems makes a new client for every call, which takes longer than moving a small
object does, and a warehouse is mostly small objects. So each thread keeps the client underneath.
"""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from skillmill.core.errors import UsageError

_EXTRAS = {"s3": "aws", "gs": "gcp"}

_beam_args: tuple[str, ...] = ()
_local = threading.local()


def configure(beam_args: Sequence[str]) -> None:
    global _beam_args
    _beam_args = tuple(beam_args)


def read(url: str) -> bytes:
    with _client(url) as client, client.open(url, "rb") as file:
        return bytes(file.read())


def write(url: str, data: bytes) -> None:
    with _client(url) as client:
        if url.startswith("s3://"):
            # Beam's own writer takes three requests, and cannot write an empty object.
            bucket, _, key = url.removeprefix("s3://").partition("/")
            client.client.client.put_object(Bucket=bucket, Key=key, Body=data)
        else:
            with client.open(url, "wb") as file:
                file.write(data)


def exists(url: str) -> bool:
    with _client(url) as client:
        return bool(client.exists(url))


def sizes(prefix: str) -> dict[str, int]:
    with _client(prefix) as client:
        listed = sorted(client.list_files(prefix))
    return {url.removeprefix(prefix): size for url, size in listed if not url.endswith("/")}


def delete(urls: Sequence[str]) -> None:
    def delete_one(url: str) -> None:
        with _client(url) as client:
            client.delete(url)

    with ThreadPoolExecutor(8 if len(urls) > 100 else 1) as threads:
        list(threads.map(delete_one, urls))


@contextmanager
def _client(url: str) -> Iterator[Any]:
    """Yield this thread's client, and raise whatever goes wrong with it as an OSError."""
    scheme = url.partition("://")[0]
    if scheme not in _EXTRAS:
        raise UsageError(f"{url} is not a folder, a gs:// URL or an s3:// URL")
    clients = vars(_local)
    key = repr((scheme, _beam_args))
    try:
        if key not in clients:
            clients[key] = _connect(scheme)
        yield clients[key]
    except UsageError:
        raise
    except Exception as error:
        if getattr(error, "code", None) == 404 or isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"{url} does not exist") from error
        raise OSError(f"{url}: {error}") from error


def _connect(scheme: str) -> Any:
    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(list(_beam_args))
    try:
        if scheme == "s3":
            import boto3  # noqa: F401  (without it, Beam fails on an assertion)
            from apache_beam.io.aws.s3io import S3IO

            return S3IO(options=options)
        import google.cloud.storage  # noqa: F401
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO(pipeline_options=options)
    except ImportError:
        raise UsageError(f"{scheme}:// needs skillmill's `{_EXTRAS[scheme]}` extra") from None
