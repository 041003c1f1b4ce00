"""Stage 5: identify licences, and drop the skills that may not be redistributed."""
