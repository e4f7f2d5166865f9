-- A row is a model, layer, task and format. `matrix` holds its unit vectors, ordered by number,
-- then item; `numbers`, `items` and `labels` name the rows.
-- Ordering the finished lists takes half the time of an ordered aggregate, which sorts the vectors.
CREATE OR REPLACE VIEW task_matrices AS
SELECT model, layer, task, format, category, list_select(numbers, places) AS numbers,
       list_select(items, places) AS items, list_select(labels, places) AS labels,
       list_select(matrix, places) AS matrix
FROM (
    SELECT model, layer, task, format, any_value(category) AS category,
           list(number) AS numbers, list(item) AS items, list(label) AS labels,
           list(vector) AS matrix, list_grade_up(list((number, item))) AS places
    FROM unit_embeddings
    GROUP BY model, layer, task, format
);
