-- The evidence against each skill that the licence gate withheld. Needs the private side.
SELECT name, repo, license_status, piece.kind, piece.path, piece.license, piece.status
FROM ledger LEFT JOIN unnest(license_evidence) AS evidence(piece) ON true
WHERE stage = 'license'
ORDER BY repo, name;
