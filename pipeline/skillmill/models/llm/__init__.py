"""One client for any OpenAI-compatible endpoint, shared by the judge, dedup and search."""
