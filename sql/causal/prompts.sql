-- A row is one prompt of the model $model, unedited. With a donor it has the margin of its own run
-- and that of the donor's: the mean score of the donor's correct choices, less that of its own.
-- Both are NULL if the two have different choices; `interventions` then has them.
-- Sums are taken in a fixed order, so that their rounding never varies.
WITH scores AS (
    SELECT *, exp(log_probability) AS mass,
           exp(log_probability - max(log_probability) OVER prompt) AS weight
    FROM answers WHERE model = $model
    WINDOW prompt AS (PARTITION BY question, format, item, number)
),
prompts AS (
    SELECT question, format, item, number, any_value(donor) AS donor,
           any_value(position) AS position,
           arg_max(choice, (log_probability, choice)) AS top_choice,
           arg_max(is_correct, (log_probability, choice))::DOUBLE AS accuracy,
           avg(is_correct::INTEGER) AS chance, avg(log_probability ORDER BY choice) AS mean_score,
           ln(greatest(sum(mass ORDER BY choice) FILTER (is_correct), 1e-300)) AS log_probability,
           sum(if(is_correct, mass, -mass) ORDER BY choice) AS probability_difference,
           CASE WHEN count(choice_number) = count(*) THEN
               sum(weight * choice_number ORDER BY choice) / sum(weight ORDER BY choice) END AS expected,
           avg(log_probability ORDER BY choice) FILTER (is_correct) AS own_score,
           list(choice ORDER BY choice) FILTER (is_correct) AS correct,
           CASE WHEN count(*) FILTER (is_correct) = 1 THEN
               max(choice_number) FILTER (is_correct) END AS truth,
           any_value(text) AS text, map_values(any_value(variables)) AS variables,
           any_value(number_name) AS number_name, list(choice ORDER BY choice) AS choices,
           list(choice_number ORDER BY choice) AS choice_numbers,
           list(log_probability ORDER BY choice) AS choice_scores
    FROM scores GROUP BY ALL
),
-- Without what is marked. A backslash escapes a bracket.
unmarked AS (
    SELECT *, regexp_replace(text, '(?s)^((?:[^\\\[]|\\.)*\[)(?:[^\\\]]|\\.)*', '\1') AS around,
           if(contains(split_part(around, '___', 1), '[]'), split_part(around, '___', 1), around)
               AS up_to_blank
    FROM prompts
),
pairs AS (
    SELECT question, format, item, base.number, base.donor, base.correct,
           giver.correct AS donors_correct, giver.own_score AS donors_score,
           giver.top_choice AS donors_top, base.choices = giver.choices AS same_choices,
           base.around <> giver.around AS differs,
           base.up_to_blank <> giver.up_to_blank AS differs_before_blank
    FROM unmarked AS base JOIN unmarked AS giver USING (question, format, item)
    WHERE giver.number = base.donor
),
-- Each side's score for the other's correct choices.
crossed AS (
    SELECT question, format, item, pairs.number,
           avg(log_probability ORDER BY choice) FILTER (
               scores.number = pairs.number AND list_contains(donors_correct, choice)) AS by_base,
           avg(log_probability ORDER BY choice) FILTER (
               scores.number = pairs.donor AND list_contains(correct, choice)) AS by_donor
    FROM (SELECT *, unnest([number, donor]) AS side FROM pairs WHERE same_choices) AS pairs
    JOIN scores USING (question, format, item)
    WHERE scores.number = side
    GROUP BY ALL
)
SELECT prompts.* EXCLUDE (own_score), donors_correct, donors_top, differs, differs_before_blank,
       by_base - own_score AS base_margin,
       (donors_score - by_donor) - (by_base - own_score) AS separation
FROM prompts
LEFT JOIN pairs USING (question, format, item, number)
LEFT JOIN crossed USING (question, format, item, number)
ORDER BY question, format, item, number
