"""Defaults that the command line shows, apart from the code that is slow to import."""

DEFAULT_BUDGET = 8_000
"""Tokens for the bodies of a selection."""

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
