-- What each mechanism of discovery gave.
SELECT mechanism, count(DISTINCT sources.name) AS sources, count(DISTINCT repo) AS repositories,
    count(skill_id) AS found, count(skill_id) FILTER (outcome = 'released') AS released,
    avg((outcome = 'released')::INT) AS share_released
FROM sources LEFT JOIN ledger ON ledger.source = sources.name
GROUP BY mechanism
ORDER BY found DESC, mechanism;
