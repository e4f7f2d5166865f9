-- A row is the mean of one measure in a model, layer and format. `among` says over what.
-- For a measure of pairs, these are the pairs of two distinct tasks of that kind.
-- Means are taken in a fixed order, so that their rounding never varies.
CREATE OR REPLACE VIEW summaries AS
WITH tasks AS (
    SELECT task, min(category) IS NOT DISTINCT FROM 'corpus' AS is_corpus,
           NOT list_contains(numgeom_not_magnitude(), coalesce(min(category), '')) AS is_magnitude
    FROM stimuli GROUP BY task
),
kinds AS (
    SELECT a.task, b.task AS other, unnest([
        CASE WHEN a.is_magnitude AND coalesce(b.is_magnitude, true) THEN 'magnitude tasks' END,
        CASE WHEN NOT a.is_corpus AND NOT coalesce(b.is_corpus, false) THEN 'all but corpus' END,
        CASE WHEN a.task = 'pseudo_sentence' AND coalesce(b.is_magnitude, true)
             THEN 'pseudo sentences' END
    ]) AS among
    FROM tasks AS a
    JOIN (FROM tasks UNION ALL SELECT NULL, NULL, NULL) AS b ON a.task IS DISTINCT FROM b.task
),
of_tasks AS (
    SELECT model, layer, format, task, note, unnest([
        {measure: 'distance_r', value: distance_r, null_value: null_distance_r},
        {measure: 'size_r', value: size_r, null_value: null_size_r},
        {measure: 'ratio_r', value: ratio_r, null_value: null_ratio_r}
    ], recursive := true) FROM effects
    UNION ALL BY NAME
    SELECT model, layer, format, task, note,
           'beta_size' AS measure, beta_size AS value, null_beta_size AS null_value FROM compression
    UNION ALL BY NAME
    SELECT model, layer, format, task, note,
           'participation_ratio' AS measure, participation_ratio AS value FROM dimensionality
    UNION ALL BY NAME
    SELECT model, layer, format, task, other, note,
           'disparity' AS measure, disparity AS value, null_disparity AS null_value FROM procrustes
    UNION ALL BY NAME
    SELECT model, layer, format, task, other, note,
           'overlap' AS measure, overlap AS value, null_overlap AS null_value FROM overlap
    UNION ALL BY NAME
    SELECT model, layer, format, task, other, note,
           'svcca' AS measure, svcca AS value, null_svcca AS null_value FROM svcca
    UNION ALL BY NAME
    SELECT model, layer, format, task, other, note,
           'heldout_overlap' AS measure, heldout_overlap AS value FROM transfer
    UNION ALL BY NAME
    SELECT model, layer, format, task, note, 'format_disparity' AS measure,
           disparity AS value, null_disparity AS null_value FROM alignment WHERE other_model = model
),
cells AS (
    SELECT of_tasks.*, among FROM of_tasks
    JOIN kinds ON of_tasks.task = kinds.task AND of_tasks.other IS NOT DISTINCT FROM kinds.other
    WHERE among IS NOT NULL
    UNION ALL BY NAME
    SELECT model, layer, format, note, 'sparseness' AS measure, sparseness AS value,
           'numbers' AS among FROM sparseness
    UNION ALL BY NAME  -- axes pool the formats
    SELECT model, layer, format, note, 'angle' AS measure, angle AS value, null_angle AS null_value,
           'parity tasks' AS among FROM axes, (SELECT DISTINCT format FROM stimuli)
    WHERE lower(label) = 'even' AND lower(other_label) = 'odd'
),
means AS (
    SELECT model, layer, format, measure, among,
           list_avg(list_sort(list(value))) AS value,
           list_avg(list_sort(list(null_value))) AS null_value,
           min(value) AS lowest, max(value) AS highest, count(value)::INTEGER AS n, min(note) AS note
    FROM cells GROUP BY ALL
)
-- The paper defines the baseline of its mean disparity, and `procrustes_summary` holds that.
SELECT means.* REPLACE (coalesce(paper.null_disparity, null_value) AS null_value)
FROM means
LEFT JOIN procrustes_summary AS paper
    ON (paper.model, paper.layer, paper.format) = (means.model, means.layer, means.format)
    AND measure = 'disparity' AND among = 'magnitude tasks'
ORDER BY ALL;
