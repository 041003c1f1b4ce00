from sources.conftest import crawl_of, github, home, registry_of, site  # noqa: F401
