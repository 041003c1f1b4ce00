-- Exact and near duplicates among the skills that enter dedup, beside the paper's counts.
-- A copy of the body counts as exact, whatever its front matter and bundled files.
WITH counts(corpus, entered, exact, near) AS (
    SELECT 'this release', count(*), count(*) FILTER (reason IN ('exact_duplicate', 'same_body')),
        count(*) FILTER (reason = 'near_duplicate')
    FROM ledger
    WHERE cluster_id IS NOT NULL
    UNION ALL
    VALUES ('SkillCorpus', 283844, 169465, 13268)
)
SELECT *, exact / nullif(entered, 0) AS share_exact, near / nullif(entered, 0) AS share_near
FROM counts
ORDER BY corpus DESC;
