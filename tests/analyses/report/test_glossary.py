"""The manual's glossary is that of the package. Run as a module, this writes the page anew."""

from pathlib import Path

from numgeom.analyses.causal.claims import CLAIMS as CAUSAL_CLAIMS
from numgeom.analyses.claims.geometry import CLAIMS
from numgeom.analyses.edits.registry import EDITS
from numgeom.analyses.glossary import GLOSSARY, names_of
from numgeom.analyses.measures.contest import ENTRANTS

PAGE = Path(__file__).parents[3] / "docs/glossary.md"


def markdown():
    lines = ["# Glossary", "", "The manual and the report use these words, one for each thing."]
    for topic, terms in GLOSSARY.items():
        lines += ["", f"## {topic}", "", "| Term | Meaning |", "|---|---|"]
        lines += [f"| {term} | {meaning} |" for term, meaning in terms.items()]
    return "\n".join(lines) + "\n"


def test_the_manuals_page_is_the_glossary():
    assert PAGE.read_text(encoding="utf-8") == markdown(), f"run python -m {__name__}"


def test_no_term_is_defined_twice():
    terms = [term.lower() for own in GLOSSARY.values() for term in own]
    assert len(terms) == len(set(terms))


def test_every_claim_code_and_edit_is_explained():
    assert list(names_of("claim")) == [*CLAIMS, *CAUSAL_CLAIMS]
    assert set(names_of("edit")) == set(EDITS)
    assert set(names_of("code")) == {*ENTRANTS, *(e.code for e in EDITS.values() if e.code)}


if __name__ == "__main__":
    PAGE.write_text(markdown(), encoding="utf-8")
