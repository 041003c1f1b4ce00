-- The links between duplicates that were least certain: the first to review.
SELECT link.score, link.tier, member.skill_id, member.name, centre.name AS merged_with
FROM duplicates AS link
JOIN ledger AS member USING (skill_id)
JOIN ledger AS centre ON centre.skill_id = link.centre_id
ORDER BY link.score, member.skill_id
LIMIT 20;
