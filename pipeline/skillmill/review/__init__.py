"""Looking at a finished release: why, diff, verify, export and the report."""
