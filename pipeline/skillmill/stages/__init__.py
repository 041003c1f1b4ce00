"""The crawl and the six stages, which apply the rules to a corpus. Start at `pipeline.py`."""
