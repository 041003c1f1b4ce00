"""Whether search finds the right skills, and whether the skills help an agent."""
