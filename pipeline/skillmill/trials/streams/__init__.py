"""Streams: whether an agent improves along many steps, as in ContinualSkillBench."""
