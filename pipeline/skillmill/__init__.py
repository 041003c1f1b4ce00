"""Turn scattered agent skills into a corpus that can be trusted and redistributed."""
