-- A row is a model, with its provenance. `layers` lists those with stored vectors, and `twins`
-- the randomly initialised models that serve as its baseline. An adapter's `revision` is that of
-- its `base`, and `adapter` its own. `step` and `series` place a checkpoint in its training run.
-- With `chat`, every text was wrapped in `chat_template`, after the system prompt `system`.
-- With a `site`, the vectors are what that component of each block writes, and not the states.
CREATE OR REPLACE VIEW models AS
SELECT model, source, revision, n_layers, width, paper_layer,
       layers, pooling, dtype, start_token, twin_seed, twin_of, device, libraries, twins,
       base, adapter, step, series, chat, "system", chat_template, site
FROM (
    SELECT unnest(from_json(numgeom_models(), '[{
        "model": "VARCHAR", "source": "VARCHAR", "revision": "VARCHAR", "n_layers": "INTEGER",
        "width": "INTEGER", "paper_layer": "INTEGER",
        "layers": "INTEGER[]", "pooling": "VARCHAR", "dtype": "VARCHAR",
        "start_token": "BOOLEAN", "twin_seed": "BIGINT", "twin_of": "VARCHAR",
        "device": "VARCHAR", "libraries": "VARCHAR", "twins": "VARCHAR[]",
        "base": "VARCHAR", "adapter": "VARCHAR", "step": "BIGINT", "series": "VARCHAR",
        "chat": "BOOLEAN", "system": "VARCHAR", "chat_template": "VARCHAR", "site": "VARCHAR"
    }]'), max_depth := 2)
);
