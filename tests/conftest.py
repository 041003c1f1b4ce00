import os

import pytest
from hypothesis import settings

import skillmill
from skillmill.engine.run import Run
from skillmill.warehouse.layout import Layout

pytest_plugins = ["hub_server", "judge_fixtures", "release_fixtures", "s3_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The developer's own endpoint, key and warehouse must not reach a test.
for name in [name for name in os.environ if name.startswith("SKILLMILL_")]:
    del os.environ[name]


@pytest.fixture
def layout(tmp_path):
    return Layout(str(tmp_path / "warehouse"))


@pytest.fixture
def run(layout):
    return Run(layout=layout)


@pytest.fixture(scope="session")
def sample_warehouse(tmp_path_factory):
    """A warehouse built from the bundled sample. Tests share it: copy it before changing it."""
    warehouse = tmp_path_factory.mktemp("sample") / "warehouse"
    skillmill.build(registry="sample", warehouse=warehouse, workers=1)
    return warehouse
