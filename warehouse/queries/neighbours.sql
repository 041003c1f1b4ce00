-- The five skills nearest in meaning to the best one.
FROM neighbours((SELECT arg_max(skill_id, quality_score) FROM skills), k := 5);
