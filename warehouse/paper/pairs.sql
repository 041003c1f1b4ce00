-- The pairs that each method of deduplication nominated, and how many it accepted and rejected.
SELECT method, nominated, accepted, rejected, accepted / nullif(nominated, 0) AS share_accepted
FROM dedup_pairs
ORDER BY list_position(['exact', 'minhash', 'embedding', 'llm'], method);
