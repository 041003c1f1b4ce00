"""The processes that keep every core busy behind one Beam worker.

Beam's own local parallelism is no substitute: its threads lose rows, and its processes are slow
to start and listen on every interface.
"""

import functools
import gc
import importlib
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from skillmill.core.errors import RunError
from skillmill.engine import relay
from skillmill.engine.run import Run
from skillmill.warehouse import cache, lock, storage

T = TypeVar("T")

# A new Python otherwise imports from the current folder first, which may be a stranger's.
_SAFE_PATH = "PYTHONSAFEPATH"
_ENVIRONMENT = {
    _SAFE_PATH: "1",
    # The pool is the parallelism, so a library's own threads would only contend with it.
    "POLARS_MAX_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # At its default, loky takes a loaded model for a leak and restarts the process.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",
}

_executor: Any = None


def cores() -> int:
    """Count the cores that this process may use, heeding a container's quota."""
    import loky

    return int(loky.cpu_count())


def processes(workers: int) -> Executor:
    """Return the pool. It lasts until `stop`, so that each process loads a model only once."""
    import loky

    global _executor
    _start_trackers()
    _executor = loky.get_reusable_executor(
        workers, timeout=None, initializer=_follow, initargs=(os.getpid(),), env=_ENVIRONMENT
    )
    executor: Executor = _executor
    return executor


def preload(workers: int, module: str) -> None:
    """Have the processes import a module now, while this one is busy with something else."""
    for _ in range(workers):
        processes(workers).submit(_load, module)


def _load(module: str) -> None:
    importlib.import_module(module)


def stop() -> None:
    global _executor
    if _executor is not None:
        _executor.shutdown(kill_workers=True)
        _executor = None


def join(run: Run) -> None:
    """Make this process a worker of the build. A DoFn calls it before it reports any progress."""
    cache.begin_build(run.owner)
    if storage.is_remote(run.layout.root):
        configure_stores(run.beam_args)
    relay.attach(run.layout)


def call(function: Callable[[Run, Any], T], run: Run, item: Any) -> T:
    """Call a step in whatever process this is, turning a storage failure into a plain message."""
    join(run)
    try:
        lock.confirm(run.layout, run.owner)
        return function(run, item)
    except OSError as error:
        raise RunError(f"the build stopped, and will resume where it was: {error}") from error
    finally:
        relay.flush(run.layout)


@functools.lru_cache(maxsize=1)
def configure_stores(beam_args: tuple[str, ...]) -> None:
    """Apply Beam's options, such as `--s3_endpoint_url`, to this process's object stores."""
    from apache_beam.internal.gcp.auth import get_service_credentials
    from apache_beam.io.aws.clients.client_options import get_client_kwargs
    from apache_beam.options.pipeline_options import PipelineOptions, S3Options

    def google_login() -> Any:
        found = get_service_credentials(options)
        return found and found.get_google_auth_credentials()

    options = PipelineOptions(list(beam_args))
    storage.remote().configure(get_client_kwargs(options, S3Options), google_login)


def _start_trackers() -> None:
    """Start the two processes that clean up after a pool. They can only inherit an environment."""
    import multiprocessing.resource_tracker

    import loky.backend.resource_tracker

    before = os.environ.get(_SAFE_PATH, "")
    os.environ[_SAFE_PATH] = "1"
    try:
        multiprocessing.resource_tracker.ensure_running()
        loky.backend.resource_tracker.ensure_running()
    finally:
        os.environ[_SAFE_PATH] = before


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # At its default of 700, the collector goes over each syntax tree many times while it grows.
    gc.set_threshold(10_000)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
