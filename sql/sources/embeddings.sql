-- A row is one stimulus in one layer of one model, with its vector as the model gave it.
-- Declared partition types keep a task named 007 from being read as a number.
CREATE OR REPLACE VIEW embeddings AS
SELECT model, layer, task, format, number, item, category, label, text, span_start, span_stop,
       tokens, position, stimulus_id, vector
FROM read_parquet(
    numgeom_embedding_files(),
    hive_partitioning = true, hive_types = numgeom_partition_types(), hive_types_autocast = false
);
