-- Each reason for a drop, with the median lengths of the skills that it took.
SELECT funnel.stage, funnel.reason, skills, skills / (SELECT count(*) FROM ledger) AS share_of_found,
    body_chars, description_chars
FROM funnel JOIN (
    SELECT stage, reason, median(body_chars) AS body_chars, median(description_chars) AS description_chars
    FROM ledger
    GROUP BY ALL
) USING (stage, reason)
ORDER BY skills DESC, funnel.stage, funnel.reason;
