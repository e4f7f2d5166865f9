"""The names that the view `traces` uses."""

COMPONENTS = ("state", "attention", "head", "mlp")
POSITIONS = ("mark", "blank", "rest")
BEST, RANDOM = "best_heads", "random_heads"  # several heads at the blank, swapped together
LENS = "lens"  # no swap: the prompt's own state of a layer skips all later blocks


def head_name(block: int, head: int) -> str:
    return f"{block}.{head}"
