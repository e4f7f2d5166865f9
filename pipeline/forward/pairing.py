"""Bases and their donors, encoded on the same choices."""

from collections.abc import Mapping
from typing import NamedTuple

from ..limits import MAX_ANSWERS, MAX_CHOICES
from ..messages import InputError
from ..stimuli.questions import Prompt
from .edits import choose_donors, is_causal
from .frames import by_frame, frame_choices, on_frame_choices
from .prompts import Encoded, encode_prompts
from .tokens import Splitter


class Pairing(NamedTuple):
    """Of one question in one format. A base's and its donor's `correct` index the same choices."""

    encoded: Mapping[Prompt, Encoded]  # frame by frame
    donors: Mapping[Prompt, Prompt]
    # If so, the prompts have more choices than `answers` has, which then lacks the unedited runs.
    is_widened: bool = False


class CannotPairError(Exception):
    """Its text says why, and what to do."""


def pair_up(
    model: str, splitter: Splitter, encoded: Mapping[Prompt, Encoded], *, lined_up: bool = True
) -> Pairing:
    """The pairs of `choose_donors`. Each prompt gets all of its frame's choices."""
    donors, frames = choose_donors(encoded, lined_up=lined_up), by_frame(encoded)
    if not donors or all(prompt.choices == own[0].choices for own in frames for prompt in own):
        return Pairing(encoded, donors)
    why = "a prompt must be scored on the choices of its whole frame"
    widths = [len(frame_choices(frame)) for frame in frames]
    scores = sum(len(frame) * width for frame, width in zip(frames, widths, strict=True))
    if max(widths) > MAX_CHOICES or scores > MAX_ANSWERS:
        raise CannotPairError(
            f"{why}, which gives up to {max(widths):,} choices and {scores:,} scores (the limits "
            f"are {MAX_CHOICES:,} and {MAX_ANSWERS:,}); use fewer numbers"
        )
    asked = on_frame_choices(encoded)
    try:
        found, notices = encode_prompts(
            model, splitter, list(asked.values()), causal=is_causal(encoded)
        )
    except InputError as error:
        raise CannotPairError(f"{why}, and then {str(error).rstrip('.')}") from None
    if not found:
        raise CannotPairError(f"{why}, and then {notices[0].partition(', as ')[2].rstrip('.')}")
    pairs = ((asked[base], asked[donor]) for base, donor in donors.items())
    kept = {a: b for a, b in pairs if not lined_up or found[a].lines_up_with(found[b])}
    return Pairing(found, kept, is_widened=True)
