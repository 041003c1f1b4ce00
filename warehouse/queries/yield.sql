-- What each source gave, and where the rest of it went.
SELECT source, count(*) AS found, countif(outcome = 'released') AS released,
    countif(stage = 'dedup') AS duplicates, countif(stage = 'license') AS unlicensed
FROM ledger
GROUP BY source
ORDER BY released DESC, source;
