"""Give a skill a category, three facet scores and flags."""
