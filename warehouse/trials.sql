-- A share in percent. A half is rounded up, as in print, even where a float falls just short of it.
CREATE OR REPLACE MACRO _percent(share) AS round((100 * share)::DECIMAL(30, 9), 1)::DOUBLE;

-- Student's t at 97.5%: from the table, and then by Fisher's expansion, which is within 0.002.
CREATE OR REPLACE MACRO _t(df) AS coalesce(
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306][df],
    1.959964 + 2.37227 / df + 2.8225 / df ** 2 + 2.5558 / df ** 3
);

-- Half the width of a 95% interval for a mean over tasks. If all of them changed alike, that is
-- no proof of certainty, and the standard error is what one different trial would have made it.
CREATE OR REPLACE MACRO _margin(variance, tasks, trials_an_arm) AS
_t(nullif(tasks - 1, 0)) * if(variance > 1e-12, sqrt(variance / tasks), 1 / trials_an_arm);

-- An end of an interval, in points.
CREATE OR REPLACE MACRO _bound(share) AS _percent(if(abs(share) > 1, sign(share), share));

-- One row per arm and task: its latest trials that have like ones in the arm `none`, unrounded.
CREATE OR REPLACE VIEW _pairs AS
WITH cells AS (
    SELECT
        agent, model, task, task_hash, setup_hash, arm, skills_hash,
        max(domain) AS domain,
        max(skills) AS skills,
        sum(count)::BIGINT AS trials,
        fsum(reward * count) / sum(count) AS reward,
        {
            solved: coalesce(sum(wins), 0) / sum(count),
            tokens: weighted_avg(tokens, wins),
            cost: weighted_avg(cost, wins),
            turns: weighted_avg(turns, wins),
            calls: weighted_avg(tool_calls, wins),
            scripts: sum((skills_saved + coalesce(skills, 0)) * count),
            runs: sum(skill_runs * count),
            errors: sum(skill_errors * count)
        } AS spent,
        max(finished_at) AS finished_at
    -- By SkillCraft's mark, a trial with a reward of 0.9 has solved its task.
    FROM (SELECT *, if(reward >= 0.9, count, NULL) AS wins FROM trials)
    WHERE reward IS NOT NULL AND steps IS NULL
    GROUP BY ALL
)
SELECT
    given.agent, given.model, given.arm, given.task, given.skills,
    coalesce(given.domain, bare.domain) AS domain,
    given.trials + bare.trials AS trials,
    bare.reward AS base,
    round(given.reward - bare.reward, 12) AS change,
    given.spent,
    bare.spent AS base_spent
FROM cells AS given
JOIN cells AS bare
    ON (given.agent, given.model, given.task, given.task_hash, given.setup_hash)
    IS NOT DISTINCT FROM (bare.agent, bare.model, bare.task, bare.task_hash, bare.setup_hash)
WHERE bare.arm = 'none' AND given.arm <> 'none'
QUALIFY 1 = row_number() OVER (
    PARTITION BY given.agent, given.model, given.arm, given.task ORDER BY given.finished_at DESC
);

-- One row per agent, model and arm: over all tasks, for each domain, and by number of skills.
CREATE OR REPLACE VIEW uplift AS
WITH sums AS (
    SELECT
        agent, model, arm, domain, skills,
        CASE 0 WHEN grouping(domain) THEN 'domain' WHEN grouping(skills) THEN 'skills' ELSE 'all' END
            AS scope,
        count(*) AS n,
        sum(trials)::BIGINT AS scored,
        favg(base) AS mean_base,
        favg(change) AS mean_change,
        nullif(round(1 - mean_base, 12), 0) AS room,
        mean_change / room AS closed,
        _margin(var_samp(change), n, scored / 2) AS margin,
        -- The variance of a ratio of two means, by the delta method.
        var_samp(change) + 2 * closed * covar_samp(change, base) + closed ** 2 * var_samp(base)
            AS ratio_variance,
        list(task ORDER BY change, task) FILTER (change < 0) AS worse
    FROM _pairs
    GROUP BY agent, model, arm, GROUPING SETS ((), (domain), (skills))
)
SELECT
    agent, model, arm, scope, domain, skills,
    n AS tasks,
    scored AS trials,
    _percent(mean_base) AS no_skills,
    _percent(mean_base + mean_change) AS with_skills,
    _percent(mean_change) AS gain,
    _bound(mean_change - margin) AS gain_low,
    _bound(mean_change + margin) AS gain_high,
    _percent(closed) AS normalized_gain,
    _percent(closed - closed_margin) AS normalized_low,
    _percent(if(closed + closed_margin > 1, 1, closed + closed_margin)) AS normalized_high,
    coalesce(worse, []) AS tasks_worse
FROM (SELECT *, _margin(ratio_variance, n, scored / 2) / room AS closed_margin FROM sums)
WHERE scope = 'all' OR domain IS NOT NULL OR skills IS NOT NULL
ORDER BY scope, agent, model, arm, domain, skills;

-- The change in a mean, as a share, over the rows that have both values.
CREATE OR REPLACE MACRO _change(now, before) AS
regr_avgy(now, before) / nullif(regr_avgx(now, before), 0) - 1;

-- One row per agent, model and arm. What it spent is compared on the tasks that both arms solved.
CREATE OR REPLACE VIEW savings AS
WITH sums AS (
    SELECT
        agent, model, arm,
        count(*) AS tasks,
        fsum(base_spent.solved) AS base_wins,
        fsum(spent.solved) AS wins,
        count(*) FILTER (spent.solved > 0 AND base_spent.solved > 0) AS both_solved,
        regr_count(spent.tokens, base_spent.tokens) AS n,
        regr_avgx(spent.tokens, base_spent.tokens) AS before,
        regr_avgy(spent.tokens, base_spent.tokens) AS now,
        now / nullif(before, 0) AS ratio,
        -- The squared residuals of a ratio of two means, by the delta method.
        regr_syy(spent.tokens, base_spent.tokens)
            - 2 * ratio * regr_sxy(spent.tokens, base_spent.tokens)
            + ratio ** 2 * regr_sxx(spent.tokens, base_spent.tokens) AS squares,
        _percent(_change(spent.cost, base_spent.cost)) AS cost_change,
        _percent(_change(spent.turns, base_spent.turns)) AS turn_change,
        _percent(_change(spent.calls, base_spent.calls)) AS call_change,
        _percent(1 - sum(spent.errors) / nullif(sum(spent.runs), 0)) AS execution_rate,
        round(sum(spent.runs) / nullif(sum(spent.scripts), 0), 2) AS reuse
    FROM _pairs
    GROUP BY agent, model, arm
)
SELECT
    agent, model, arm, tasks,
    round(base_wins, 2) AS base_solved,
    round(wins, 2) AS solved,
    _percent(base_wins / tasks) AS base_success,
    _percent(wins / tasks) AS success,
    both_solved,
    before::BIGINT AS base_tokens,
    now::BIGINT AS tokens,
    _percent(ratio - 1) AS token_change,
    _percent(if(ratio < margin, 0, ratio - margin) - 1) AS token_low,
    _percent(ratio + margin - 1) AS token_high,
    cost_change, turn_change, call_change, execution_rate, reuse
FROM (
    SELECT *, _t(nullif(n::INT - 1, 0)) * sqrt(abs(squares) / n / (n::INT - 1)) / before AS margin
    FROM sums
)
ORDER BY agent, model, arm;

-- One row per scored step of a stream: in its latest version and setup, and each arm's latest skills.
CREATE OR REPLACE VIEW _steps AS
SELECT * EXCLUDE (task), task AS stream
FROM trials
WHERE steps IS NOT NULL AND reward IS NOT NULL
QUALIFY (task_hash, setup_hash) IS NOT DISTINCT FROM first_value((task_hash, setup_hash)) OVER (
    PARTITION BY agent, model, task ORDER BY finished_at DESC
) AND skills_hash IS NOT DISTINCT FROM first_value(skills_hash) OVER (
    PARTITION BY agent, model, task, task_hash, setup_hash, arm ORDER BY finished_at DESC
);

-- One row per agent, model and pair of arms: over all streams, for each, and for its quarters.
CREATE OR REPLACE VIEW learning AS
WITH pairs AS (
    SELECT
        agent, model, given.arm, base.arm AS against, step, attempt, measure,
        unnest(['all', 'stream', 'quarter']) AS scope,
        unnest([NULL, stream, stream]) AS within,
        unnest([NULL, NULL, (1 + 4 * (step - 1) // given.steps)::INT]) AS quarter,
        stream AS source,
        base.reward AS before,
        given.reward - base.reward AS change
    FROM _steps AS given
    JOIN _steps AS base USING (agent, model, stream, step, attempt)
    CROSS JOIN unnest(['raw', 'normalized']) AS measures(measure)
    WHERE (base.arm = 'none' AND given.arm <> 'none' OR base.arm = 'history' AND given.arm = 'learn')
        AND (measure = 'raw' OR given.valid AND base.valid)
), means AS (
    -- A mean for each step, and one for each attempt.
    SELECT
        agent, model, arm, against, scope, within, quarter, measure,
        grouping(attempt) = 1 AS is_step,
        count(*) AS paired,
        favg(before) AS mean_before,
        favg(change) AS mean_change
    FROM pairs
    GROUP BY agent, model, arm, against, scope, within, quarter, measure,
        GROUPING SETS ((source, step), (attempt))
), sums AS (
    SELECT
        agent, model, arm, against, scope, within, quarter, measure,
        {
            steps: count(*) FILTER (is_step),
            pairs: (sum(paired) FILTER (is_step))::BIGINT,
            base: favg(mean_before) FILTER (is_step),
            gain: favg(mean_change) FILTER (is_step),
            -- All steps of an attempt share its luck with the library, so the wider margin holds.
            margin: greatest(
                _margin(
                    var_samp(mean_change) FILTER (is_step),
                    count(*) FILTER (is_step),
                    sum(paired) FILTER (is_step)
                ),
                _margin(
                    var_samp(mean_change) FILTER (NOT is_step),
                    count(*) FILTER (NOT is_step),
                    'infinity'::DOUBLE
                )
            )
        } AS found
    FROM means
    GROUP BY agent, model, arm, against, scope, within, quarter, measure
)
SELECT
    agent, model, arm, against, scope, within AS stream, quarter,
    raw.steps, raw.pairs,
    _percent(raw.base) AS base_reward,
    _percent(raw.base + raw.gain) AS reward,
    _percent(raw.gain) AS gain,
    _bound(raw.gain - raw.margin) AS gain_low,
    _bound(raw.gain + raw.margin) AS gain_high,
    coalesce(fair.steps, 0) AS valid_steps,
    coalesce(fair.pairs, 0) AS valid_pairs,
    _percent(fair.base) AS base_normalized,
    _percent(fair.base + fair.gain) AS normalized,
    _percent(fair.gain) AS normalized_gain,
    _bound(fair.gain - fair.margin) AS normalized_low,
    _bound(fair.gain + fair.margin) AS normalized_high
FROM (
    SELECT
        * EXCLUDE (measure, found),
        any_value(found) FILTER (measure = 'raw') AS raw,
        any_value(found) FILTER (measure = 'normalized') AS fair
    FROM sums
    GROUP BY ALL
)
ORDER BY scope = 'quarter', scope, agent, model, stream, against = 'none', arm, quarter;

-- One row per skill of an attempt of the arm `learn`, by name.
CREATE OR REPLACE VIEW _written AS
SELECT
    trial_id, name,
    list(step) FILTER (offered AND (read OR ran)) AS used_in,
    count(*) FILTER (changed) AS edits,
    bool_or(leaks) AS repeats_answer
FROM trial_skills
SEMI JOIN (FROM _steps WHERE library_skills IS NOT NULL) USING (trial_id, step)
GROUP BY trial_id, name;

-- One row per agent, model, stream and attempt of the arm `learn`.
CREATE OR REPLACE VIEW library AS
WITH attempts AS (
    SELECT
        trial_id, agent, model, stream, attempt,
        max(step) AS reached,
        count(*) FILTER (skills > 0) AS stocked,
        arg_max(library_skills, step) AS size,
        max(library_clusters) AS clusters,
        max(library_quality) AS quality
    FROM _steps
    WHERE library_skills IS NOT NULL
    GROUP BY ALL
), uses AS (
    SELECT
        trial_id,
        count(*) AS written,
        sum(edits)::BIGINT AS edits,
        count(used_in) AS reused,
        len(list_distinct(flatten(list(used_in)))) AS helped,
        count(*) FILTER (repeats_answer) AS repeat_answers
    FROM _written
    GROUP BY trial_id
)
SELECT
    agent, model, stream, attempt,
    reached AS steps,
    size,
    coalesce(written, 0) AS written,
    coalesce(edits, 0) AS edits,
    _percent(reused / written) AS reuse,
    _percent(helped / nullif(stocked, 0)) AS use_rate,
    clusters,
    _percent(1 - clusters / size) AS fragmentation,
    round(quality, 2) AS quality,
    coalesce(repeat_answers, 0) AS repeat_answers
FROM attempts
LEFT JOIN uses USING (trial_id)
ORDER BY agent, model, stream, attempt;

-- One row per agent, model, arm and class of failure, in each arm's latest trials of a task.
CREATE OR REPLACE VIEW failures AS
WITH latest AS (
    FROM trials
    QUALIFY (task_hash, setup_hash, skills_hash) IS NOT DISTINCT FROM
        first_value((task_hash, setup_hash, skills_hash)) OVER (
            PARTITION BY agent, model, arm, task ORDER BY finished_at DESC
        )
), classes AS (
    SELECT
        agent, model, arm, failure,
        sum(count)::BIGINT AS trials,
        count(DISTINCT task) AS tasks,
        sum(count) FILTER (failure <> 'infrastructure') AS at_fault,
        min(task || ': ' || detail) AS example
    FROM latest
    WHERE failure IS NOT NULL
    GROUP BY agent, model, arm, failure
)
SELECT
    agent, model, arm, failure, trials, tasks,
    _percent(at_fault / sum(at_fault) OVER (PARTITION BY agent, model, arm)) AS share,
    example
FROM classes
ORDER BY agent, model, arm, share DESC NULLS LAST, failure;

-- One row per content hash and model, from trials that differ by that one skill and nothing else.
CREATE OR REPLACE VIEW skill_gains AS
WITH seen AS MATERIALIZED (FROM trial_skills), offers AS (
    SELECT
        trial_id, step,
        list(DISTINCT content_hash ORDER BY content_hash) AS hashes,
        list(DISTINCT content_hash) FILTER (read OR ran) AS used,
        bool_or(leaks) AS spoilt
    FROM seen
    WHERE offered
    GROUP BY trial_id, step
), cells AS (
    SELECT
        model, task,
        {agent: agent, task_hash: task_hash, setup_hash: setup_hash} AS setting,
        coalesce(hashes, []) AS hashes,
        count(*) AS trials,
        favg(reward) AS reward,
        avg(tokens) AS tokens,
        flatten(list(used)) AS uses
    FROM trials
    LEFT JOIN offers USING (trial_id, step)
    -- The arm `self` has another prompt, and an imported trial does not name its skills.
    WHERE reward IS NOT NULL AND steps IS NULL AND arm <> 'self' AND spoilt IS NOT true
        AND (hashes IS NOT NULL OR arm = 'none')
    GROUP BY ALL
), by_task AS (
    SELECT
        content_hash, given.model, given.task,
        sum(given.trials) AS offered,
        sum(given.trials + bare.trials) AS trials,
        sum(len(list_filter(given.uses, lambda hash: hash = content_hash))) AS used,
        favg(given.reward - bare.reward) AS change,
        favg(given.tokens) AS tokens,
        favg(bare.tokens) AS base_tokens
    FROM (
        SELECT *, list_filter(hashes, lambda hash: hash <> content_hash) AS others
        FROM (SELECT *, unnest(hashes) AS content_hash FROM cells)
    ) AS given
    JOIN cells AS bare
        ON (given.model, given.task, given.setting, given.others)
        IS NOT DISTINCT FROM (bare.model, bare.task, bare.setting, bare.hashes)
    GROUP BY ALL
), honest AS (
    SELECT content_hash, min(name) AS name
    FROM seen
    GROUP BY content_hash
    HAVING bool_or(leaks) IS NOT true
)
SELECT
    content_hash, name, model,
    count(*) AS tasks,
    sum(trials)::BIGINT AS trials,
    _percent(favg(change)) AS gain,
    _bound(favg(change) - _margin(var_samp(change), count(*), sum(by_task.trials) / 2)) AS gain_low,
    _bound(favg(change) + _margin(var_samp(change), count(*), sum(by_task.trials) / 2)) AS gain_high,
    _percent(fsum(tokens) / nullif(fsum(base_tokens), 0) - 1) AS token_change,
    _percent(sum(used) / sum(offered)) AS read_rate
FROM by_task
JOIN honest USING (content_hash)
GROUP BY content_hash, name, model
ORDER BY model, gain DESC, content_hash;

-- One row per model and chain: its latest trials in both arms, unrounded. A pair has no level.
CREATE OR REPLACE VIEW _chains AS
SELECT
    model, task, level, entropy,
    arg_min(domain, step) AS first_domain, arg_min(label, step) AS first_label,
    arg_max(domain, step) AS second_domain, arg_max(label, step) AS second_label,
    count(*) AS answers,
    favg(reward) FILTER (arm = 'alone') AS apart,
    favg(reward) FILTER (arm = 'chained') AS together
FROM trials
WHERE arm IN ('alone', 'chained') AND label IS NOT NULL AND reward IS NOT NULL
GROUP BY model, task, task_hash, setup_hash, level, entropy
HAVING count(DISTINCT arm) = 2
QUALIFY 1 = row_number() OVER (PARTITION BY model, task ORDER BY max(finished_at) DESC);

-- One row per model and ordered switch. Each end is a label or, where that is null, a whole domain.
CREATE OR REPLACE VIEW switching AS
WITH sums AS MATERIALIZED (
    SELECT
        model, first_domain, first_label, second_domain, second_label,
        ['labels', 'from_label', 'to_label', 'domains'][1 + grouping(first_label, second_label)]
            AS scope,
        count(*) AS n,
        -- Skill²-Bench adds 0.1 to both accuracies, so that a zero gives no infinity.
        favg(apart) + 0.1 AS over,
        favg(together) + 0.1 AS under,
        over / under AS ratio,
        -- The variance of the ratio's logarithm, by the delta method.
        var_samp(apart) / over ** 2 + var_samp(together) / under ** 2
            - 2 * covar_samp(apart, together) / (over * under) AS variance,
        exp(_margin(variance, n, under * sum(answers) / 2)) AS spread
    FROM _chains
    WHERE level IS NULL
    GROUP BY model, first_domain, second_domain, CUBE (first_label, second_label)
), shortcuts AS (
    SELECT
        model, first_domain, leaving.first_label, second_domain, entering.second_label,
        'labels' AS scope,
        leaving.ratio * entering.ratio AS product
    FROM sums AS leaving
    JOIN sums AS entering USING (model, first_domain, second_domain)
    WHERE leaving.scope = 'from_label' AND entering.scope = 'to_label'
)
SELECT
    model, scope, first_domain, first_label, second_domain, second_label,
    coalesce(n, 0) AS pairs,
    _percent(over - 0.1) AS alone,
    _percent(under - 0.1) AS chained,
    round(ratio, 3) AS entropy,
    round(ratio / spread, 3) AS entropy_low,
    round(ratio * spread, 3) AS entropy_high,
    round(product, 3) AS shortcut
FROM sums
FULL JOIN shortcuts USING (model, scope, first_domain, first_label, second_domain, second_label)
ORDER BY scope, model, first_domain, first_label, second_domain, second_label;

-- One row per model and level of fused chains, and one for all levels.
CREATE OR REPLACE VIEW chain_scores AS
WITH sums AS (
    SELECT
        model,
        coalesce(level, 'all') AS tier,
        count(*) AS n,
        favg(entropy) AS mean_entropy,
        favg(apart) AS mean_apart,
        favg(together - apart) AS mean_change,
        _margin(var_samp(together - apart), n, sum(answers) / 2) AS margin
    FROM _chains
    WHERE level IS NOT NULL
    GROUP BY model, ROLLUP (level)
)
SELECT
    model,
    tier AS level,
    n AS chains,
    round(mean_entropy, 3) AS entropy,
    _percent(mean_apart) AS alone,
    _percent(mean_apart + mean_change) AS chained,
    _percent(mean_change) AS change,
    _bound(mean_change - margin) AS change_low,
    _bound(mean_change + margin) AS change_high
FROM sums
ORDER BY model, tier = 'all', mean_entropy;
