-- Released skills by size and language, with their steps, examples and scripts.
SELECT size_class, language, count(*) AS skills, median(tokens) AS tokens,
    avg(steps) AS steps, avg(examples) AS examples, avg(has_scripts::INT) AS with_scripts
FROM skills
GROUP BY ALL
ORDER BY tokens;
