-- A row is a stored row, with its vector in float64 and scaled to length 1.
CREATE OR REPLACE VIEW unit_embeddings AS
SELECT * EXCLUDE (norm) REPLACE (list_transform(vector, lambda x: x::DOUBLE / norm) AS vector)
FROM (
    SELECT *, sqrt(list_inner_product(vector::DOUBLE[], vector::DOUBLE[])) AS norm
    FROM embeddings
);
