-- A row is one coordinate of a stored vector. `dim` counts from 0.
CREATE OR REPLACE VIEW embedding_values AS
SELECT model, layer, task, format, number, item,
       unnest(range(len(vector)))::INTEGER AS dim,
       unnest(vector) AS value
FROM embeddings;
