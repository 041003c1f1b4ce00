-- Repositories and their skills, by the month of the commit that was read.
-- That is the repository's latest change, not the skill's. Folders and downloads have no month.
SELECT date_trunc('month', commit_date)::DATE AS month, count(DISTINCT repo) AS repositories,
    count(skill_id) AS found, count(skill_id) FILTER (outcome = 'released') AS released
FROM repositories LEFT JOIN ledger USING (repo)
GROUP BY month
ORDER BY month;
