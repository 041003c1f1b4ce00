-- How many judged skills got each score on each facet, and how many of those were released.
SELECT facet, score, count(*) AS judged, count(*) FILTER (outcome = 'released') AS released
FROM (UNPIVOT verdicts ON utility, robustness, safety INTO NAME facet VALUE score)
JOIN ledger USING (skill_id)
GROUP BY ALL
ORDER BY facet, score;
