-- The licences of the skills that passed the filter, copies included, and of those released.
SELECT license_status, license, count(*) AS skills, count(DISTINCT repo) AS repositories,
    count(*) FILTER (outcome = 'released') AS released
FROM ledger
WHERE cluster_id IS NOT NULL
GROUP BY ALL
ORDER BY skills DESC, license_status, license;
