import socket

import apache_beam as beam
import pytest

from skillmill.core.records import Snapshot, digest
from skillmill.engine import runners
from skillmill.engine.run import Run, sized
from skillmill.stages.transforms import STAGES
from skillmill.warehouse import journal
from skillmill.warehouse.layout import Layout
from support import DATAFLOW_DRY_RUN


def test_the_job_is_as_large_for_100_repositories_as_for_100_000(tmp_path, monkeypatch):
    def size(repositories):
        snapshots = tuple(
            Snapshot(f"acme/{n}", digest(str(n))[:40], "community", "list", ((digest(str(n)), 8),))
            for n in range(repositories)
        )
        journal.write(run.layout, journal.Journal(snapshots, [], [], "", "", "", {}, []))
        batches = pipeline = beam.Pipeline(*runners.configure(DATAFLOW_DRY_RUN))
        for stage in STAGES:
            batches |= stage(sized(run, 8 * repositories))
        return pipeline.run().job.proto_pipeline.ByteSize()

    run = Run(layout=Layout(str(tmp_path)), beam_args=DATAFLOW_DRY_RUN, stock=True, on_cluster=True)
    monkeypatch.setattr(socket.socket, "connect", pytest.fail)
    monkeypatch.setattr(socket, "getaddrinfo", pytest.fail)
    assert size(100_000) == pytest.approx(size(100), rel=0.1)
