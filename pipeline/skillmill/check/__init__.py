"""Applying the rules to skills where they lie, with no warehouse and no Beam."""
