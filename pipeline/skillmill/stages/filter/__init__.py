"""Stage 2: drop fixtures, vendored copies, templates and skills of the wrong size."""
