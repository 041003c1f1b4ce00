"""Stage 1: make a row for every SKILL.md found, and store its text."""
