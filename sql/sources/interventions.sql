-- A row is one prompt under one edit of one layer.
CREATE OR REPLACE VIEW interventions AS FROM numgeom_interventions();
