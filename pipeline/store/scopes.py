"""What each study that wrote into a warehouse last asked of it.

Several studies may share a warehouse, and rows may be imported. So a row counts as dropped only
if a study asked for it once, and none does now.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from .datasets import Unit

Topic = tuple[str, str, str]  # question, format, and the task of an edit or ""


def topic_of(unit: Unit) -> Topic:
    return unit.question, unit.format, unit.task


@dataclass(frozen=True)
class Scope:
    """Models, layers and kinds of edit add up over a study's runs, so none is ever dropped."""

    study: str
    settings: list[str] = field(default_factory=list)  # the analysis settings that it gives
    tasks: list[str] = field(default_factory=list)  # whose sentences it stored
    # Those of them that it has changed or dropped since, with the digest of the earlier sentences.
    changed_tasks: dict[str, int] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)  # that it has asked
    prompts: dict[str, dict[str, str]] = field(default_factory=dict)  # question, format: `inputs`
    seed: int | None = None  # of its edits; None until it has made some
    edit_tasks: list[str] = field(default_factory=list)
    cycles: dict[str, int] = field(default_factory=dict)  # of the formats that have one
    dropped: list[Topic] = field(default_factory=list)
    # Files of edits whose change no fingerprint shows to a reader. Each has the seed or the cycle
    # with which it would be right again, or None if it was made from other directions.
    superseded: dict[str, int | None] = field(default_factory=dict)

    def asks(self, topic: Topic) -> bool:
        question, format, task = topic
        return format in self.prompts.get(question, ()) and (not task or task in self.edit_tasks)

    def answers_for(self, question: str) -> bool:
        """Whether the question is its own, or was."""
        return question in self.prompts or any(topic[0] == question for topic in self.dropped)

    def limited_to(self, topics: Iterable[Topic], paths: Iterable[str]) -> "Scope":
        """Without its notes on rows that are gone, which must not fall on later ones."""
        superseded = {path: self.superseded[path] for path in paths if path in self.superseded}
        return replace(self, dropped=sorted({*self.dropped} & {*topics}), superseded=superseded)


def scope_named(scopes: Sequence[Scope], study: str | None) -> Scope | None:
    return next((scope for scope in scopes if scope.study == study), None)
