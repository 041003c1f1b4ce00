"""Cached results that more than one stage needs."""
