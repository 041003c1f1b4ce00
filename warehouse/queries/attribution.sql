-- Whom to credit: the copyright lines of each repository with a released skill.
SELECT DISTINCT repo, skills.license, unnest(copyrights) AS copyright
FROM skills JOIN license_texts USING (skill_id)
ORDER BY ALL;
