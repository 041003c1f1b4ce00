-- The three best skills of each category.
SELECT category, name, repo, quality_score
FROM skills
QUALIFY row_number() OVER (PARTITION BY category ORDER BY quality_score DESC, skill_id) <= 3
ORDER BY category, quality_score DESC;
