-- How many judged skills raised each flag, and how many of those were released.
SELECT flag, count(*) AS raised, count(*) / (SELECT count(*) FROM verdicts) AS share_of_judged,
    count(*) FILTER (outcome = 'released') AS released
FROM (SELECT skill_id, unnest(flags) AS flag FROM verdicts)
JOIN ledger USING (skill_id)
GROUP BY flag
ORDER BY raised DESC, flag;
