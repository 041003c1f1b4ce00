"""The two indexes of a release: terms with their postings, and vectors."""
