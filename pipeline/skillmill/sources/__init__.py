"""From a registry of sources to a snapshot of every repository that they lead to."""
