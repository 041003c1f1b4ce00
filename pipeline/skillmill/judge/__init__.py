"""Stage 4: a category, three facet scores and flags for each skill, then the safety gate."""
