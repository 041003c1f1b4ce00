"""Text encoders, and the client of an LLM."""
