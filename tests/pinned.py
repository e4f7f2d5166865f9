"""Real models that the tests take at one commit, since their `main` can name another."""

from huggingface_hub import snapshot_download

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMITS = {SMOL: "12fd25f77366fa6b3b4b768ec3050bf629380bac"}


def pinned(source):
    """A source that numgeom and the tool it is compared with both read as the same files."""
    if source not in COMMITS:
        return source
    files = ["*.json", "*.txt", "model.safetensors"]
    return snapshot_download(source, revision=COMMITS[source], allow_patterns=files)
