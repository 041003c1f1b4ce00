"""Read a SKILL.md as its author meant it, or say why that cannot be done."""
