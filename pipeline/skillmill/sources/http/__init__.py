"""Polite, bounded and guarded HTTP."""
