-- A row is a sentence and its target, in the order of the study.
CREATE OR REPLACE VIEW stimuli AS
SELECT task, category, format, number, item, label, text, span_start, span_stop, stimulus_id,
       source, document
FROM read_parquet(numgeom_stimuli_file(), hive_partitioning = false);
