"""The ways in which a source lists repositories and downloads."""
