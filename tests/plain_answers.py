"""Answers and edits the slow way: one sequence a pass, on transformers' own model."""

import numpy as np
import torch
import transformers

from numgeom.pipeline.stimuli.marks import unmark


class PlainModel:
    def __init__(self, source, masked=False):
        auto = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
        self.model, self.masked = auto.from_pretrained(source, dtype=torch.float32).eval(), masked
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        count = self.model.config.num_hidden_layers
        lists = (m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.blocks = next((m for m in lists if len(m) == count), None)

    def passes(self, marked, choice, ending=False):
        """For each token of the choice: the sequence, the mark, where to read, and the token."""
        text, (start, stop) = unmark(marked)
        blank = text.index("___")
        if start > blank:
            start, stop = start + len(choice) - 3, stop + len(choice) - 3
        encoded = self.tokenizer(text.replace("___", choice), return_offsets_mapping=True)
        ids, offsets = encoded["input_ids"], encoded["offset_mapping"]
        mark = [i for i, (a, b) in enumerate(offsets) if a < stop and b > start]
        begin = len(text[:blank].rstrip())
        own = [i for i, (a, b) in enumerate(offsets) if a >= begin and a < blank + len(choice)]
        if not self.masked:
            return [(ids[:i], mark, i - 1, ids[i]) for i in own + [own[-1] + 1] * ending]
        mask = self.tokenizer.mask_token_id
        return [
            ([mask if i <= j <= own[-1] else t for j, t in enumerate(ids)], mark, i, ids[i])
            for i in own
        ]

    @torch.no_grad()
    def state(self, ids, mark, layer):
        states = self.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        return states[layer][0, mark].double().numpy()

    @torch.no_grad()
    def log_probability(self, ids, mark, place, token, layer=None, added=None):
        def add(_, arguments):
            states = arguments[0].clone()
            states[0, mark] += torch.tensor(added, dtype=torch.float32)
            return (states, *arguments[1:])

        hook = None if added is None else self.blocks[layer].register_forward_pre_hook(add)
        logits = self.model(torch.tensor([ids])).logits
        if hook:
            hook.remove()
        return logits[0, place].log_softmax(-1)[token].item()

    def needs_ending(self, marked, choices):
        tokens = [[token for *_, token in self.passes(marked, choice)] for choice in choices]
        return not self.masked and any(a != b and b[: len(a)] == a for a in tokens for b in tokens)

    def scores(self, marked, choices, layer=None, edit=None, donor=None):
        """`edit` gives what to add, from the base's state and the donor's."""
        ending, scores = self.needs_ending(marked, choices), {}
        for choice in choices:
            scores[choice] = 0
            for base, other in zip(
                self.passes(marked, choice, ending),
                self.passes(donor or marked, choice, ending),
                strict=True,
            ):
                added = edit and edit(self.state(*base[:2], layer), self.state(*other[:2], layer))
                scores[choice] += self.log_probability(*base, layer, added)
        return scores


def projector(centroids):
    centred = np.array(centroids) - np.mean(centroids, axis=0)
    rank = np.linalg.matrix_rank(centred, rtol=1e-5)  # at layer 0, 12 lies between 1 and 2
    basis = np.linalg.svd(centred)[2][: min(rank, 17)]
    return basis.T @ basis
