-- A row is one choice of one prompt, with its log-probability under the whole vocabulary.
CREATE OR REPLACE VIEW answers AS FROM numgeom_answers();
