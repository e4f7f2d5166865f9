-- A row is a model, with its provenance. `layers` lists those with stored vectors, and `twins`
-- the randomly initialised models that serve as its baseline.
CREATE OR REPLACE VIEW models AS
SELECT model, source, revision, n_layers, width, paper_layer,
       layers, pooling, dtype, start_token, twin_seed, twin_of, device, libraries, twins
FROM (
    SELECT unnest(from_json(numgeom_models(), '[{
        "model": "VARCHAR", "source": "VARCHAR", "revision": "VARCHAR", "n_layers": "INTEGER",
        "width": "INTEGER", "paper_layer": "INTEGER",
        "layers": "INTEGER[]", "pooling": "VARCHAR", "dtype": "VARCHAR",
        "start_token": "BOOLEAN", "twin_seed": "BIGINT", "twin_of": "VARCHAR",
        "device": "VARCHAR", "libraries": "VARCHAR", "twins": "VARCHAR[]"
    }]'), max_depth := 2)
);
