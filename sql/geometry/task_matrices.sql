-- A row is a model, layer, task and format. `matrix` holds its unit vectors, ordered by number,
-- then item; `numbers`, `items` and `labels` name the rows.
CREATE OR REPLACE VIEW task_matrices AS
SELECT model, layer, task, format, any_value(category) AS category,
       list(number ORDER BY number, item) AS numbers,
       list(item ORDER BY number, item) AS items,
       list(label ORDER BY number, item) AS labels,
       list(vector ORDER BY number, item) AS matrix
FROM unit_embeddings
GROUP BY model, layer, task, format;
