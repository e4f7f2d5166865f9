"""Swaps the slow way: one sequence a pass, with hooks on modules that are known by their names."""

import functools
import os
import re

import numpy as np
import pytest
import torch

ATTENTION = re.compile(
    r".*(attn|attention|temporal_block)\.(o_proj|c_proj|out_proj|out_lin|Wo|dense|output\.dense)"
)
MLP = re.compile(r"output\.dense|fc2|(mlp|mlp_block|ffn|feed_forward)\.(\w+)")
LAST = {"down_proj", "c_proj", "fc_out", "dense_4h_to_h", "Wo", "lin2", "w2", "value"}


def module_of(block, component):
    """Also whether its input is swapped, or its output. None if the block has no such part."""
    if component == "state":
        return block, True
    names = dict(block.named_modules())
    if component != "mlp":
        own = (n for n in names if ATTENTION.fullmatch(n) and "linear_attn" not in n)
        return next(((names[name], True) for name in own), None)
    for name in ("mlp", "feed_forward"):
        if f"{name}.experts" in names:
            return names[name], False
    found = ((name, MLP.fullmatch(name)) for name in names)
    return next(((names[n], True) for n, m in found if m and m[2] in (None, *LAST)), None)


@torch.no_grad()
def _run(plain, ids, changes):
    """`changes` has, for each module and side, a function of its [tokens, width]."""
    hooks = []
    for (module, of_input), change in changes:

        def changed(value, change=change):
            first = value[0] if isinstance(value, tuple) else value
            new = change(first.reshape(len(ids), -1).clone()).view_as(first)
            return (new, *value[1:]) if isinstance(value, tuple) else new

        hooks.append(
            module.register_forward_pre_hook(lambda _, given, f=changed: f(given))
            if of_input
            else module.register_forward_hook(lambda _, __, out, f=changed: f(out))
        )
    logits = plain.model(torch.tensor([ids])).logits[0]
    for hook in hooks:
        hook.remove()
    return logits.log_softmax(-1)


def _passes(plain, text, choices):
    """For each choice, its passes, each with the tokens at each position."""
    ending = plain.needs_ending(text, choices)
    passes = {choice: plain.passes(text, choice, ending) for choice in choices}
    shared = len(os.path.commonprefix([[*own[-1][0], own[-1][3]] for own in passes.values()]))
    for choice, own in passes.items():
        for index, (ids, mark, place, token) in enumerate(own):
            blank = [p for *_, p, _ in own] if plain.masked else list(range(shared - 1, len(ids)))
            rest = [i for i in range(len(ids)) if i not in {*mark, *blank}]
            at = {"mark": mark, "blank": blank, "rest": rest}
            yield (choice, index), (tuple(ids), at, place, token)


def swapped_scores(plain, text, donor, choices, component="state", places=(), position="blank"):
    """`places` are blocks with heads. With no donor, it is the lens."""
    scores, theirs = dict.fromkeys(choices, 0.0), dict(_passes(plain, donor or text, choices))

    @functools.cache
    def run(ids, at, other_ids, other_at):
        changes = []
        for block, head in places:
            module, seen = module_of(plain.blocks[block], component), []
            _run(plain, other_ids, [(module, lambda own, seen=seen: seen.append(own) or own)])

            def put(own, given=seen[0], head=head):
                size = (
                    own.shape[1] // plain.model.config.get_text_config().num_attention_heads
                    if head is not None
                    else own.shape[1]
                )
                columns = slice((head or 0) * size, ((head or 0) + 1) * size)
                own[list(at), columns] = given[list(other_at), columns]
                return own

            changes.append((module if donor else (plain.blocks[-1], False), put))
        return _run(plain, ids, changes)

    for key, (ids, at, place, token) in _passes(plain, text, choices):
        other_ids, other_at, *_ = theirs[key]
        found = run(ids, tuple(at[position]), other_ids, tuple(other_at[position]))
        scores[key[0]] += found[place, token].item()
    return scores


def check_traces(rows, answers, plain, tolerance=2e-4):
    """Every one of these rows. Gives the kinds of rows that there are."""
    prompts = {
        (item, number): (
            own["text"][0],
            own["choice"].to_list(),
            own.filter("is_correct")["choice"],
        )
        for (item, number), own in answers.group_by("item", "number")
    }
    for row in rows.to_dicts():
        text, choices, right = prompts[row["item"], row["number"]]
        if row["component"] == "lens":
            places = [(row["layer"], None)] * (row["layer"] < len(plain.blocks))
            scores = swapped_scores(plain, text, None, choices, "state", places)
            sides = [[scores[c] for c in choices if (c in right) == side] for side in (True, False)]
            expected = np.subtract(*map(np.logaddexp.reduce, sides))
        else:
            donor, its_choices, its_right = prompts[row["item"], row["donor"]]
            choices = list(dict.fromkeys([*choices, *its_choices]))
            heads = [tuple(map(int, name.split("."))) for name in row["heads"] or ()]
            places, component = heads or [(row["layer"], row["unit"])], row["component"]
            scores = swapped_scores(plain, text, donor, choices, component, places, row["position"])
            expected = np.subtract(
                *(np.mean([scores[c] for c in own]) for own in (its_right, right))
            )
        assert row["margin"] == pytest.approx(expected, abs=tolerance), row
        if row["top_choice"] in scores:
            assert scores[row["top_choice"]] > max(scores.values()) - tolerance, row
    return set(rows["component"])
