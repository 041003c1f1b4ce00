-- Released skills by category, with their mean scores.
SELECT category, count(*) AS skills, count(*) / sum(count(*)) OVER () AS share,
    avg(utility) AS utility, avg(robustness) AS robustness, avg(safety) AS safety,
    avg(quality_score) AS quality_score
FROM skills
GROUP BY category
ORDER BY skills DESC, category;
