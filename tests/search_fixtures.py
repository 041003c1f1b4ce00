import pytest

from search_corpus import shared_warehouse
from skillmill import open_warehouse
from skillmill.search.searcher import Searcher


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    return shared_warehouse(tmp_path_factory)


@pytest.fixture(scope="session")
def searcher(warehouse):
    with open_warehouse(warehouse) as opened:
        yield Searcher(opened)
