-- The distribution of `quality_score` in bands of 0.05, and the share that each floor would keep.
SELECT band / 20 AS from_score, count(score) AS skills,
    sum(count(score)) OVER (ORDER BY band DESC) / nullif(sum(count(score)) OVER (), 0) AS share_kept
FROM range(20) AS bands(band)
LEFT JOIN (SELECT quality_score AS score FROM skills) ON band = least(floor(score * 20), 19)
GROUP BY band
ORDER BY band;
