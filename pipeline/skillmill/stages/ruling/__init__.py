"""Rulings that need no more than the rows: marks for the later stages to heed, and drops."""
