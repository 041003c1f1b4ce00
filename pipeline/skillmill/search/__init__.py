"""From a task to the released skills that fit it."""
