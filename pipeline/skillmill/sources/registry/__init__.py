"""Registries: the files and arguments that name a build's sources."""
