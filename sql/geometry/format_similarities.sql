-- A row is two centroids of one model, layer and task: that of a in one format, and that of b in
-- another. Each pair stands both ways round, so that a filter may name either format first.
CREATE OR REPLACE VIEW format_similarities AS
WITH means AS (FROM centroids)
SELECT model, layer, task, one.category, one.format, one.number AS a,
       other.format AS other_format, other.number AS b,
       list_cosine_similarity(one.vector, other.vector) AS cosine
FROM means AS one
JOIN means AS other USING (model, layer, task)
WHERE one.format <> other.format;
