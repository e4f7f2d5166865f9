-- A row is one prompt with one site, or several heads, swapped for its donor's; or under the lens.
CREATE OR REPLACE VIEW traces AS FROM numgeom_traces();
