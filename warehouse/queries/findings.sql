-- What the judge quoted from the skills that it dropped. Needs the private side.
SELECT DISTINCT name, reason, flag, file, line, quotation
FROM ledger JOIN findings USING (skill_id)
WHERE stage = 'judge'
ORDER BY name, file, line;
