"""What an analysis keeps of a study's own predictors, such as human ratings.

That is means for each pair, and the noise ceilings. No participant's name or value is stored.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...analyses.measures.checks import Undefined
from ...analyses.measures.predictors import noise_ceiling
from ...analyses.measures.shapes import unit_ranks
from ...analyses.settings import BUILT_IN_PREDICTORS, RANKS, numbers_key
from ..limits import MAX_NUMBERS_ANALYSED
from ..messages import InputError, counted, notice, refuse_if_any, series, suggest
from ..stimuli.variables import count_values, expand_values
from .assembly import study_formats
from .pair_tables import Trial, read_trials
from .settings import PredictorSettings, StudySettings

Pair = tuple[float, float]  # ascending
Means = dict[Pair, dict[str | None, float]]  # for each participant


def predictor_settings(study: StudySettings, stimuli: pl.DataFrame | None) -> dict[str, Any]:
    """The fields of `analyses.settings.Settings` that concern predictors."""
    values, limits, ceilings = {}, {}, {}
    for name, predictor in study.predictors.items():
        if name in BUILT_IN_PREDICTORS:
            raise InputError(
                f"predictors.{name}: a built-in predictor has this name; choose another."
            )
        path = Path(predictor.file)
        trials = read_trials(path, _number_names(study), study.language, study.encoding)
        means = _means(path, trials)
        values[name] = [[*pair, _mean(list(of.values()))] for pair, of in sorted(means.items())]
        if limit := predictor.model_dump(exclude={"file"}, exclude_none=True):
            limits[name] = limit
        covered = np.unique(list(means))
        sets = [covered]
        operands = list(_operands(study, limit))
        if stimuli is not None and stimuli.height:
            _check_names(name, predictor, study, stimuli)
            tasks = list(_task_numbers(stimuli, limit))
            _note_mismatch(name, covered, tasks + operands)
            sets = [np.intersect1d(covered, numbers) for numbers in tasks]
        asked = [np.intersect1d(covered, numbers) for numbers in operands]
        asked += [covered] * isinstance(study.questions, list)  # tables, which are not read here
        if any(trial.participant for trial in trials):
            distinct = {numbers_key(numbers): numbers for numbers in sets + asked}
            ceilings[name] = {key: _ceiling(means, distinct[key]) for key in sorted(distinct)}
            ceilings[name] |= {key + RANKS: _mean_ranks(means, n) for key, n in distinct.items()}
    return {"predictors": values, "predictor_limits": limits, "noise_ceilings": ceilings}


def _number_names(study: StudySettings) -> dict[str, float]:
    """A table may call 3 March, if the study does."""
    return {
        name.casefold(): float(number)
        for format in study_formats(study).listed
        for number, name in enumerate(format.names, start=1)
    }


def _means(path: Path, trials: Sequence[Trial]) -> Means:
    found: dict[Pair, dict[str | None, list[float]]] = defaultdict(lambda: defaultdict(list))
    for participant, a, b, value in trials:
        found[min(a, b), max(a, b)][participant].append(value)
    people = len({trial.participant for trial in trials})
    if people > 1 or any(len(set(v)) > 1 for of in found.values() for v in of.values()):
        how = f"for each of {people:,} participants, and then over them" if people > 1 else ""
        notice(
            f"{path.name}: {len(trials):,} values of {counted(len(found), 'pair')} are averaged, "
            f"in either order of the numbers{', first ' * bool(how)}{how}."
        )
    if len({frozenset(of) for of in found.values()}) > 1:
        notice(
            f"{path.name}: not every participant has every pair. If some are slower or rate "
            "higher throughout, centre each one's values first."
        )
    return {pair: {who: _mean(v) for who, v in of.items()} for pair, of in found.items()}


def _mean(values: Sequence[float]) -> float:
    """Rounded, so that means which are equal on paper tie in rank."""
    if len(set(values)) == 1:
        return values[0]
    return float(f"{math.fsum(value / len(values) for value in values):.12g}")


def _check_names(
    name: str, predictor: PredictorSettings, study: StudySettings, stimuli: pl.DataFrame
) -> None:
    faults, questions = [], study.questions if isinstance(study.questions, dict) else {}
    for column, asked, own in (
        ("task", predictor.tasks, [*study.tasks, *questions]),
        ("format", predictor.formats, study.formats),
    ):
        known = dict.fromkeys([*stimuli[column].unique(maintain_order=True), *own])
        faults += [
            f"{column}s: there is no {column} '{entry}'. {suggest(entry, known)}"
            for entry in asked or ()
            if entry not in known
        ]
    refuse_if_any(f"Predictor {name} cannot be used:", faults)


def _task_numbers(stimuli: pl.DataFrame, limit: dict[str, list[str]]) -> Iterator[np.ndarray]:
    wanted = (pl.col(key.removesuffix("s")).is_in(names) for key, names in limit.items())
    tasks = (
        stimuli.filter(True, *wanted)
        .group_by("task", "format", maintain_order=True)
        .agg(pl.col("number").unique())
    )
    return (numbers.to_numpy() for numbers in tasks["number"])


def _operands(study: StudySettings, limit: dict[str, list[str]]) -> Iterator[np.ndarray]:
    """The numbers of each two variables that a question may compare."""
    for name, question in study.questions.items() if isinstance(study.questions, dict) else ():
        if name in limit.get("tasks", [name]):
            lists = ({"n": study.numbers} | question.variables).values()
            values = [
                expand_values(own).values()
                for own in lists
                if count_values(own) <= MAX_NUMBERS_ANALYSED
            ]
            numerical = [own for own in values if not any(isinstance(v, str) for v in own)]
            for first, second in combinations(numerical, 2):
                yield np.unique(np.array([*first, *second], float))


def _note_mismatch(name: str, covered: np.ndarray, tasks: Sequence[np.ndarray]) -> None:
    about = f"Predictor {name} is of the numbers {series(covered.tolist())}"
    counts_up = covered[0] in (0, 1) and (np.diff(covered) == 1).all()
    alike = [numbers for numbers in tasks if len(numbers) == len(covered)]
    if counts_up and alike and not any(np.isin(covered, numbers).all() for numbers in tasks):
        notice(
            f"{about}, but a task has {series(sorted(alike[0].tolist()))}. If the file counts "
            "places, as pandas does in a matrix with no headings, give it the numbers themselves."
        )
    elif all(np.isin(covered, numbers).sum() < 3 for numbers in tasks):
        notice(f"{about}, and none of its tasks has three of them.")


def _mean_ranks(means: Means, numbers: np.ndarray) -> list[float] | None:
    """Its product with a model's `unit_ranks` is the model's mean ρ with single participants.

    That is exact if all have every pair. One who has fewer is scaled up to make up for it.
    """
    inside = set(numbers.tolist())
    pairs = [of for pair, of in sorted(means.items()) if inside.issuperset(pair)]
    people: dict[str | None, dict[int, float]] = defaultdict(dict)
    for place, of in enumerate(pairs):
        for who, value in of.items():
            people[who][place] = value
    usable = [own for own in people.values() if len(own) >= 3 and len(set(own.values())) > 1]
    total = np.zeros(len(pairs))
    for own in usable:
        total[list(own)] += unit_ranks(np.array([*own.values()])) * math.sqrt(len(pairs) / len(own))
    return (total / len(usable)).round(12).tolist() if usable else None


def _ceiling(means: Means, numbers: np.ndarray) -> list[float] | None:
    """Of the pairs among these numbers."""
    inside = set(numbers.tolist())
    cells = [
        (who, place, value)
        for place, (pair, of) in enumerate(sorted(means.items()))
        if inside.issuperset(pair)
        for who, value in of.items()
    ]
    with suppress(Undefined):
        low, high, left_out = noise_ceiling(*(np.array([c[i] for c in cells]) for i in range(3)))
        # Stored settings are compared, and the last digits may differ between machines.
        return [round(low, 12), round(high, 12), left_out]
    return None
