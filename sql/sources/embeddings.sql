-- A row is one sentence in one layer of one model, with its vector as the model gave it.
CREATE OR REPLACE VIEW embeddings AS FROM numgeom_embeddings();
