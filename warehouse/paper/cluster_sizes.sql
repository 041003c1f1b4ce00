-- How many clusters of duplicates have each size. A skill with no duplicate is a cluster of one.
SELECT members, count(*) AS clusters, members * count(*) AS skills
FROM clusters
GROUP BY members
ORDER BY members;
