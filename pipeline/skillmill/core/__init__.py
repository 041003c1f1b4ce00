"""Values and small helpers that every layer shares. Nothing here imports another layer."""
