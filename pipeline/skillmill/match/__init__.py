"""From a task to the skills that fit it: indexing, search, selection, serving and training."""
