"""Looking at a finished release: why, diff, verify and the report."""
