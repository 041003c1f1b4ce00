-- Whom to credit for each released skill: its repository, and its copyright lines if it has any.
SELECT skill_id, name, repo, url, license, coalesce(copyrights, []) AS copyrights
FROM skills LEFT JOIN (
    SELECT skill_id, list_sort(list_distinct(flatten(list(copyrights)))) AS copyrights
    FROM license_texts GROUP BY skill_id
) USING (skill_id)
ORDER BY repo, path;
