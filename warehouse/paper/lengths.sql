-- Body lengths in characters, of released skills and of those that each stage dropped.
-- Each band ends where the next begins, at twice its start. A null band has no known length.
SELECT coalesce(stage, outcome) AS fate,
    CASE WHEN body_chars = 0 THEN 0 ELSE 1::BIGINT << floor(log2(body_chars))::INT END AS from_chars,
    count(*) AS skills
FROM ledger
GROUP BY ALL
ORDER BY fate, from_chars;
