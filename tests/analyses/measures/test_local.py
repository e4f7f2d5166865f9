"""The local code's predictions, against planted curves."""

import numpy as np
import pytest

from numgeom.analyses.measures.local import predict_locally
from tests.analyses.planted import noise


def test_a_local_prediction_finds_the_curve_under_the_noise():
    rng, numbers = np.random.default_rng(0), np.arange(100.0)
    curve = 3 + np.exp(-(((numbers[:, None] - numbers) / 5) ** 2) / 2) @ noise(rng, 100, width=128)
    points = curve + 1.5 * noise(rng, 100, width=128)
    others = rng.permutation(np.delete(np.arange(100), 41))
    guesses = predict_locally(numbers[others], points[others], 41), (points[40] + points[42]) / 2
    found, between = (((guess - curve[41]) ** 2).sum() for guess in guesses)
    assert found < between / 2


@pytest.mark.parametrize("scale", [np.positive, np.log])
def test_a_line_is_predicted_exactly_from_eight_numbers(scale):
    numbers = np.arange(1.0, 10)
    line = scale(numbers)[:, None] * noise(np.random.default_rng(0), 1)
    found = predict_locally(np.delete(numbers, 1), np.delete(line, 1, axis=0), 2)
    assert found == pytest.approx(line[1], abs=1e-4)


def test_a_local_prediction_goes_round_a_cycle():
    months = np.arange(1.0, 13)
    circle = np.column_stack([np.cos(months * np.pi / 6), np.sin(months * np.pi / 6)])
    assert predict_locally(months[:-1], circle[:-1], 12, 12) == pytest.approx([1, 0], abs=1e-4)
    with pytest.raises(ValueError, match="at least 8 numbers, found 7"):
        predict_locally(months[:6], circle[:6], 7, 7)
