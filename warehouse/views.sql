-- One row per outcome and reason, in the order of the stages.
CREATE OR REPLACE VIEW funnel AS
SELECT outcome, stage, reason, count(*) AS skills
FROM ledger
GROUP BY outcome, stage, reason
ORDER BY
    list_position(['parse', 'filter', 'dedup', 'deny', 'judge', 'license'], stage) NULLS LAST,
    count(*) DESC,
    reason;

-- One row per cluster of duplicates, lone skills included.
CREATE OR REPLACE VIEW clusters AS
SELECT
    member.cluster_id,
    first(member.name ORDER BY member.duplicate_of NULLS FIRST, member.outcome DESC, skill_id) AS name,
    min(skill_id) FILTER (member.outcome = 'released') AS released_id,
    count(*) AS members,
    count(DISTINCT member.repo) AS repositories,
    min(link.score) AS weakest_score
FROM ledger AS member
LEFT JOIN duplicates AS link USING (skill_id)
WHERE member.cluster_id IS NOT NULL
GROUP BY member.cluster_id;

-- The k released skills nearest in meaning to the one with this id, by cosine similarity.
CREATE OR REPLACE MACRO neighbours(of_id, k := 10) AS TABLE
SELECT skill_id, skill.name, skill.repo, nearest.similarity
FROM (
    SELECT other.skill_id, list_dot_product(other.embedding, given.embedding) AS similarity
    FROM embeddings AS other, embeddings AS given
    WHERE given.skill_id = of_id AND other.skill_id <> of_id
    ORDER BY similarity DESC, other.skill_id
    LIMIT k
) AS nearest
JOIN skills AS skill USING (skill_id)
ORDER BY nearest.similarity DESC, skill_id;
