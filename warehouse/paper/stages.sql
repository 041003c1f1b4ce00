-- How many skills enter each stage, and how many it removes.
-- A skill that could never be released passes `judge` unjudged, and is removed by `license`.
WITH removals AS (
    SELECT stage, place, count(skill_id) AS removed
    FROM unnest(['parse', 'filter', 'dedup', 'deny', 'ruling', 'judge', 'license', 'select'])
        WITH ORDINALITY AS stages(stage, place)
    LEFT JOIN ledger USING (stage)
    GROUP BY ALL
)
SELECT stage, remaining + removed AS entered, removed,
    removed / nullif(remaining + removed, 0) AS share_removed, remaining
FROM (
    SELECT *, ((SELECT count(*) FROM ledger) - sum(removed) OVER (ORDER BY place))::BIGINT AS remaining
    FROM removals
)
ORDER BY place;
