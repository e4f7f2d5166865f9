-- A row is a sentence and its mark, in the order of the study.
-- The empty half of the union supplies the columns that a file of format 1 lacks.
CREATE OR REPLACE VIEW stimuli AS
SELECT task, category, format, number, item, label, text, span_start, span_stop, stimulus_id,
       source, document, variables, number_name, cycle
FROM (
    FROM read_parquet(numgeom_stimuli_file(), hive_partitioning = false)
    UNION ALL BY NAME
    SELECT NULL::MAP(VARCHAR, VARCHAR) AS variables, NULL::VARCHAR AS number_name,
           NULL::INTEGER AS cycle
    WHERE false
);
