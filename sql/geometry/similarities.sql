-- A row is two centroids of one model, layer, task and format, with a < b.
-- Distances keep 12 significant digits, so that 0.3 - 0.2 and 0.2 - 0.1 fall in one group.
CREATE OR REPLACE VIEW similarities AS
WITH means AS (FROM centroids)
SELECT model, layer, task, format, low.category, low.number AS a, high.number AS b,
       printf('%.12g', high.number - low.number)::DOUBLE AS distance,
       low.number AS size,
       CASE WHEN low.number > 0 THEN high.number / low.number END AS ratio,
       list_cosine_similarity(low.vector, high.vector) AS cosine
FROM means AS low
JOIN means AS high USING (model, layer, task, format)
WHERE low.number < high.number;
