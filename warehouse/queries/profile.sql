-- Size, structure and language: what a skill costs an agent to read, and what it gets for that.
SELECT size_class, language, count(*) AS skills, median(tokens) AS tokens,
    avg(steps) AS steps, avg(examples) AS examples, avg(has_scripts::INT) AS with_scripts
FROM skills
GROUP BY ALL
ORDER BY tokens;
