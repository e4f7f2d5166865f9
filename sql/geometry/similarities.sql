-- A row is two centroids of one model, layer, task and format, with a < b.
-- Distances keep 12 significant digits, so that 0.3 - 0.2 and 0.2 - 0.1 fall in one group.
-- In a cyclic format they go the shorter way round, and there are no sizes or ratios.
CREATE OR REPLACE VIEW similarities AS
WITH means AS (FROM centroids), cycles AS (
    SELECT task, format, min(cycle) AS cycle FROM stimuli GROUP BY task, format
    HAVING count(cycle) = count(*) AND min(cycle) = max(cycle)
)
SELECT model, layer, task, format, low.category, low.number AS a, high.number AS b,
       printf('%.12g', CASE
           WHEN cycle IS NULL THEN b - a ELSE least((b - a) % cycle, cycle - (b - a) % cycle)
       END)::DOUBLE AS distance,
       CASE WHEN cycle IS NULL THEN a END AS size,
       CASE WHEN cycle IS NULL AND a > 0 THEN b / a END AS ratio,
       list_cosine_similarity(low.vector, high.vector) AS cosine
FROM means AS low
JOIN means AS high USING (model, layer, task, format)
LEFT JOIN cycles USING (task, format)
WHERE low.number < high.number;
