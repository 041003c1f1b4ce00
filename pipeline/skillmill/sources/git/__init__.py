"""Fetching one commit of a git repository."""
