import numpy as np
import pytest
from scipy.spatial.distance import pdist

from numgeom.analyses.charts.colours import task_colours, task_dashes

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}
XYZ = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
SIZES = {"quantity": 1, "comparison": 2, "arithmetic": 4, "property": 2, "ordinal": 2, "corpus": 2}
BUILT_IN = {f"{name}{i}": name for name, count in SIZES.items() for i in range(count)}


def cielab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = XYZ @ np.clip(vision @ linear, 0, 1) / np.sum(XYZ, axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return [116 * y - 16, 500 * (x - y), 200 * (y - z)]


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize(
    "categories",
    [
        BUILT_IN,
        dict.fromkeys("abcdefghijklm"),
        dict.fromkeys("abcd", "quantity") | {"e": "mine"},
        dict.fromkeys("abcd", "arithmetic"),
    ],
    ids=["built in", "no categories", "more tasks than hues", "few tasks"],
)
def test_tasks_stay_apart_for_colour_blind_readers(categories, vision):
    seen = [cielab(colour, VISION[vision]) for colour in task_colours(categories).values()]
    assert pdist(seen).min() > 15


def test_tasks_that_share_a_colour_differ_in_dash():
    colours = task_colours(dict.fromkeys(map(str, range(40))))
    dashes = task_dashes(colours)
    assert len({(colours[task], *dashes[task]) for task in colours}) == 40
