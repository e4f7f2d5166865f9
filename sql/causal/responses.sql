-- A row is one prompt. `margin` is the log odds of its correct choices against the others, and NULL
-- where all are correct. Sums are taken in a fixed order, so that their rounding never varies.
CREATE OR REPLACE VIEW responses AS
WITH scores AS (
    SELECT *, max(log_probability) OVER (
        PARTITION BY model, question, format, number, item, is_correct) AS best
    FROM answers
)
SELECT model, question, format, number, item, any_value(text) AS text,
       arg_max(choice, (log_probability, choice)) AS top_choice,
       arg_max(is_correct, (log_probability, choice)) AS is_right,
       -- Each side is summed relative to its best choice, as a probability can be too small to hold.
       max(best) FILTER (is_correct) - max(best) FILTER (NOT is_correct)
           + ln(sum(exp(log_probability - best) ORDER BY choice) FILTER (is_correct)
                / sum(exp(log_probability - best) ORDER BY choice) FILTER (NOT is_correct)) AS margin,
       sum(exp(log_probability) ORDER BY choice) AS mass,
       any_value(variables) AS variables, any_value(label) AS label
FROM scores
GROUP BY model, question, format, number, item;
