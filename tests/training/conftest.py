from search_fixtures import searcher, warehouse  # noqa: F401
