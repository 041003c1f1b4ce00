"""Tables of skills, in Parquet or JSON Lines: a row stands for a folder with one SKILL.md."""
