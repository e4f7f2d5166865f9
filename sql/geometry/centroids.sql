-- A row is the mean unit vector of one number in a model, layer, task and format. It is not rescaled.
-- A window gathers each number's vectors onto its first row. GROUP BY would hold every vector at
-- once, and could not spill to disk. List lambdas average many times faster than unnesting, and
-- the order fixes the rounding.
CREATE OR REPLACE VIEW centroids AS
SELECT model, layer, task, format, category, number, len(members) AS sentences,
       list_transform(total, lambda x: x / len(norms)) AS vector
FROM (
    SELECT *, list_reduce(
        list_transform(members, lambda v, i: list_transform(v, lambda x: x::DOUBLE / norms[i])),
        lambda total, next: list_transform(total, lambda x, i: x + next[i])
    ) AS total
    FROM (
        SELECT model, layer, task, format, category, number, is_first,
               list(vector ORDER BY item) OVER rest AS members,
               list(norm ORDER BY item) OVER rest AS norms
        FROM (
            SELECT *, sqrt(list_inner_product(vector::DOUBLE[], vector::DOUBLE[])) AS norm,
                   row_number() OVER (PARTITION BY model, layer, task, format, number ORDER BY item) = 1
                       AS is_first
            FROM embeddings
        )
        WINDOW rest AS (
            PARTITION BY model, layer, task, format, number ORDER BY item
            ROWS BETWEEN CURRENT ROW AND if(is_first, 2147483647, 0) FOLLOWING
        )
    )
    WHERE is_first
);
