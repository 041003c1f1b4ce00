-- Released skills by category and licence.
SELECT category, license, count(*) AS skills
FROM skills
GROUP BY ALL
ORDER BY skills DESC, category, license;
