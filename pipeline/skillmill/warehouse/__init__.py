"""Where a build keeps things, and how a finished one is read."""
