-- Views over this release. In this folder, run: duckdb -init views.sql

CREATE OR REPLACE VIEW skills AS FROM 'data/skills/*.parquet';
CREATE OR REPLACE VIEW ledger AS FROM 'data/ledger/*.parquet';
CREATE OR REPLACE VIEW verdicts AS FROM 'data/verdicts/*.parquet';
CREATE OR REPLACE VIEW risks AS FROM 'data/risks/*.parquet';
CREATE OR REPLACE VIEW findings AS FROM 'data/findings/*.parquet';
CREATE OR REPLACE VIEW personal_data AS FROM 'data/personal_data/*.parquet';
CREATE OR REPLACE VIEW duplicates AS FROM 'data/duplicates/*.parquet';
CREATE OR REPLACE VIEW rulings AS FROM 'data/rulings/*.parquet';
CREATE OR REPLACE VIEW files AS FROM 'data/files/*.parquet';
CREATE OR REPLACE VIEW blobs AS FROM 'data/blobs/*.parquet';
CREATE OR REPLACE VIEW license_texts AS FROM 'data/license_texts/*.parquet';
CREATE OR REPLACE VIEW embeddings AS FROM 'data/embeddings/*.parquet';
CREATE OR REPLACE VIEW sources AS FROM 'data/sources/*.parquet';
CREATE OR REPLACE VIEW repositories AS FROM 'data/repositories/*.parquet';
CREATE OR REPLACE VIEW warnings AS FROM 'data/warnings/*.parquet';
CREATE OR REPLACE VIEW dedup_pairs AS FROM 'data/dedup_pairs/*.parquet';
CREATE OR REPLACE VIEW skill_gains AS FROM 'data/skill_gains/*.parquet';

-- One row per outcome and reason, in the order of the stages.
CREATE OR REPLACE VIEW funnel AS
SELECT outcome, stage, reason, count(*) AS skills
FROM ledger
GROUP BY outcome, stage, reason
ORDER BY
    list_position(['parse', 'filter', 'dedup', 'deny', 'ruling', 'judge', 'license', 'select'], stage) NULLS LAST,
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

-- One row per SKILL.md found, with what is known of its safety.
CREATE OR REPLACE VIEW scans AS
SELECT
    skill_id,
    CASE
        WHEN risks.risk IS NOT NULL THEN risks.risk
        WHEN verdicts.safety IS NULL THEN 'not_scanned'
        -- Format version 1 stored no risk, only the gate's decision and the score.
        WHEN ledger.reason IN ('credential', 'hard_flag', 'low_safety') THEN 'dangerous'
        WHEN ledger.reason = 'unread_executable' OR verdicts.safety < 5 THEN 'suspect'
        WHEN verdicts.safety < 9 THEN 'caution'
        ELSE 'clear'
    END AS risk,
    coalesce(risks.safety, verdicts.safety) AS safety
FROM ledger
LEFT JOIN risks USING (skill_id)
LEFT JOIN verdicts USING (skill_id);

-- One row per released skill, with its embedding as an array of the model's own size.
CREATE OR REPLACE VIEW vectors AS
SELECT skill_id, embedding::FLOAT[384] AS embedding
FROM embeddings;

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
