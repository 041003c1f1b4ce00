"""Where a task runs: its Dockerfile built by Docker, or replayed in bubblewrap."""
