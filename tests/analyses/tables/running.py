"""Running the tables on a warehouse, or on planted rows that go in through `numgeom import`."""

import polars as pl

from numgeom.analyses.settings import Settings
from numgeom.analyses.tables import analyze_layer, combine
from tests.support import vectors_warehouse


def stored_layers(con):
    return con.execute("SELECT model, unnest(layers) FROM models ORDER BY ALL").fetchall()


def tables_of(warehouse, **settings):
    with warehouse.connect() as con:
        chosen = Settings(**settings)
        return combine(
            con, [analyze_layer(con, *key, chosen) for key in stored_layers(con)], chosen
        )


def imported_tables(folder, frames, **settings):
    frame = pl.concat(frames, how="diagonal_relaxed") if isinstance(frames, list) else frames
    return tables_of(vectors_warehouse(folder, frame), **settings)


def only(table, **keys):
    """The one row with these keys."""
    (row,) = table.filter(**keys).to_dicts() if keys else table.to_dicts()
    return row


def verdicts(tables, **keys):
    claims = tables["claims"].filter(**keys) if keys else tables["claims"]
    return dict(claims.select("claim", "verdict").rows())
