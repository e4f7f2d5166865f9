import pytest

from numgeom.pipeline import InputError
from numgeom.pipeline.runs.sweep import memory_size

SIZES = {"6GB": 6e9, "6G": 6e9, " 1.5 gb ": 1.5e9, "900m": 9e8, "2Gi": 2**31, "2 KiB": 2048}


@pytest.mark.parametrize("text", SIZES)
def test_memory_sizes(text):
    assert memory_size(text) == SIZES[text]


@pytest.mark.parametrize("text", ["6", "6,5GB", "0GB", "-1GB", "1e9", "GB", "6 apples", "1.2.3G"])
def test_what_is_no_memory_size_is_refused(text):
    with pytest.raises(InputError, match="--max-memory"):
        memory_size(text)
