"""Stage 6: scores, tables, bundled files, indexes and the manifest of a release."""
