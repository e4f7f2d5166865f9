"""Which prompts of one question in one format can stand in for each other."""

from collections import defaultdict
from collections.abc import Iterable

from ..stimuli.choices import Choice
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


def frame_choices(frame: Frame) -> tuple[Choice, ...]:
    """All that its prompts have, each once."""
    distinct = {id(prompt.choices): prompt.choices for prompt in frame}.values()
    return tuple({choice.text: choice for own in distinct for choice in own}.values())


def on_frame_choices(prompts: Iterable[Prompt]) -> dict[Prompt, Prompt]:
    """Each prompt as edits ask it: with its frame's choices, and its own right answers.

    "[3] or 7" must be able to answer 9. The choices of a pair alone would not do, since a model
    that is merely damaged would then pick the donor's answer more often than any other number's.
    """
    asked = {}
    for frame in by_frame(prompts):
        choices = frame_choices(frame)
        places = {choice.text: place for place, choice in enumerate(choices)}
        for prompt in frame:
            correct = tuple(sorted(places[text] for text in right_answers(prompt)))
            is_same = prompt.choices == choices
            asked[prompt] = prompt if is_same else prompt._replace(choices=choices, correct=correct)
    return asked
