-- A row is the mean unit vector of one number in a model, layer, task and format. It is not rescaled.
-- List lambdas average many times faster than unnesting; the order fixes the rounding.
CREATE OR REPLACE VIEW centroids AS
SELECT model, layer, task, format, category, number, sentences,
       list_transform(total, lambda x: x / sentences) AS vector
FROM (
    SELECT model, layer, task, format, number, any_value(category) AS category,
           count(*) AS sentences,
           list_reduce(
               list(vector ORDER BY item),
               lambda total, next: list_transform(total, lambda x, i: x + next[i])
           ) AS total
    FROM unit_embeddings
    GROUP BY model, layer, task, format, number
);
