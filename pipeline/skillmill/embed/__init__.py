"""Text to unit vectors: the encoders, the cache of skills' embeddings, and FAISS."""
