"""Which residues are read, in plain words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..measures.remainders import MODULI


def residues_in_words(rows: Sequence[dict[str, Any]]) -> list[str]:
    """A sentence for each modulus that was tried, from `residues` in one layer and format."""
    sentences = []
    for modulus in MODULI:
        found = Counter(r["outcome"] for r in rows if r["modulus"] == modulus and r["outcome"])
        parts = [
            outcome + (f" in {count} of {found.total()} tasks" if found.total() > 1 else "")
            for outcome, count in found.most_common()
        ]
        sentences += [f"Of n mod {modulus}, {'; '.join(parts)}."] if parts else []
    return sentences
