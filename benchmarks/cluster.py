"""Build on Dask workers that share only an S3 server, and count the bytes that they read from it.

    python benchmarks/cluster.py whole/aside

SeaweedFS's `weed` must be on PATH. Every byte from the server passes a counter on loopback.
"""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

from dask.distributed import LocalCluster

import skillmill
from build import PARTITIONS, fingerprint

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import s3_server


class Counter:
    """Passes connections on to a port, and counts the bytes that come back."""

    def __init__(self, target: int) -> None:
        self.bytes, self._target = 0, target
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.port = server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, asked: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        answered, server = await asyncio.open_connection("127.0.0.1", self._target)
        copies = (
            self._copy(asked, server, counted=False),
            self._copy(answered, client, counted=True),
        )
        await asyncio.gather(*copies, return_exceptions=True)

    async def _copy(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, *, counted: bool
    ) -> None:
        try:
            while data := await source.read(1 << 16):
                self.bytes += counted * len(data)
                sink.write(data)
                await sink.drain()
        finally:
            sink.close()


def on_dask(registry: Path, warehouse: str, workers: int) -> None:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, memory_limit=0, **options) as cluster:
        args = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
        skillmill.build(
            registry=registry, warehouse=warehouse, partitions=PARTITIONS, beam_args=args
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a folder with a registry.yaml")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    args = parser.parse_args()
    registry = args.corpus / "registry.yaml"

    with (
        tempfile.TemporaryDirectory() as folder,
        s3_server.serve(shutil.which("weed"), Path(folder)) as url,
    ):
        counter = Counter(int(url.rpartition(":")[2]))
        os.environ.update(
            s3_server.ENVIRONMENT, AWS_ENDPOINT_URL=f"http://127.0.0.1:{counter.port}"
        )
        local = skillmill.build(registry=registry, warehouse=f"{folder}/local", partitions=1)
        expected, read = fingerprint(Path(folder, "local")), {}
        print(f"{local.found:,} skills, of which {local.released:,} are released")
        for workers in args.workers:
            warehouse = f"s3://{s3_server.BUCKET}/{Path(folder).name}-{workers}"
            before, start = counter.bytes, time.monotonic()
            on_dask(registry, warehouse, workers)
            read[workers], seconds = counter.bytes - before, time.monotonic() - start
            print(
                f"{workers} workers: {seconds:.0f} s, {read[workers] / 1e6:.1f} MB read, "
                f"{read[workers] / read[args.workers[0]] - 1:+.0%}; "
                f"same rows as one local partition: {fingerprint(warehouse) == expected}",
                flush=True,
            )


if __name__ == "__main__":
    main()
