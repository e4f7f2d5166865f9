"""Which names a task, a format or a model may have, and how they become folder names."""

from collections.abc import Iterable
from urllib.parse import quote

# File systems allow 255 bytes, of which a prefix and a suffix take some.
_MAX_ENCODED_LENGTH = 230


def encode(name: str) -> str:
    """Percent-encode a name, so that every Hive reader gives it back unchanged."""
    encoded = quote(name, safe="")
    if encoded.upper() == "NULL":  # DuckDB would read a missing value
        return f"%{ord(encoded[0]):02X}{encoded[1:]}"
    if encoded.startswith("."):  # a hidden file
        encoded = "%2E" + encoded[1:]
    if encoded.endswith("."):  # Windows drops a final dot
        encoded = encoded[:-1] + "%2E"
    return encoded


def name_faults(kind: str, names: Iterable[str]) -> list[str]:
    """Why any of these names would not survive as a folder on every system."""
    faults = []
    seen: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if not name.strip() or name == "__HIVE_DEFAULT_PARTITION__":
            faults.append(f"{kind} {name!r} reads as a missing value; give it another name")
        elif len(encode(name)) > _MAX_ENCODED_LENGTH:
            faults.append(f"{kind} {name!r} is too long for a folder name; shorten it")
        elif (twin := seen.setdefault(encode(name).lower(), name)) != name:
            faults.append(
                f"{kind}s {twin!r} and {name!r} differ only in case, and would share a folder "
                "on macOS and Windows; rename one"
            )
    return faults
