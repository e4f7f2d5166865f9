"""Which prompts of one question in one format can stand in for each other."""

from collections import defaultdict
from collections.abc import Iterable

from ..stimuli.questions import Prompt

Frame = list[Prompt]  # by number


def by_frame(prompts: Iterable[Prompt]) -> list[Frame]:
    frames: dict[int, Frame] = defaultdict(list)
    for prompt in sorted(prompts, key=lambda prompt: (prompt.item, prompt.number)):
        frames[prompt.item].append(prompt)
    return list(frames.values())


def surroundings(prompt: Prompt, causal: bool) -> tuple[str, str]:
    """What the model reads beside the mark. Even "an" or a plural tells it about the number."""
    start, stop = prompt.span
    return prompt.text[:start], prompt.text[stop : prompt.blank[0] if causal else None]


def partners(frames: list[Frame], causal: bool) -> list[list[Frame]]:
    """For each prompt of each frame, those that its donor may come from, itself among them.

    They are the frame's prompts with the same surroundings. Only where those occur with no other
    number, in any frame, does the whole frame serve.
    """
    numbers: dict[tuple[str, str], set[float]] = defaultdict(set)
    alike: dict[tuple[int, tuple[str, str]], Frame] = defaultdict(list)
    texts = [[surroundings(prompt, causal) for prompt in frame] for frame in frames]
    for place, frame in enumerate(frames):
        for prompt, text in zip(frame, texts[place], strict=True):
            numbers[text].add(prompt.number)
            alike[place, text].append(prompt)
    return [
        [alike[place, text] if len(numbers[text]) > 1 else frame for text in texts[place]]
        for place, frame in enumerate(frames)
    ]


def right_answers(prompt: Prompt) -> frozenset[str]:
    """By their texts, as each prompt may have its own choices."""
    return frozenset(prompt.choices[place].text for place in prompt.correct)
