"""Stage 3: group copies, forks and revisions of one skill, and rank them for survival."""
