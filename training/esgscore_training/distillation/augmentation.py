"""DARE's generator, which swaps words of one part of speech, and its reinforced selector."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from esgscore_export.student import Tagger
from esgscore_server.windows import Windower
from esgscore_training.distillation.recipe import Augmentation
from esgscore_training.distillation.tagging import tag_words
from esgscore_training.examples import Example


def variants(
    examples: Sequence[Example], tagger: Tagger, windower: Windower, plan: Augmentation, seed: int
) -> list[tuple[Example, Example]]:
    """Each example with its variant, if it has a word to swap. New words are drawn as often as they occur."""
    texts = [example.text.split() for example in examples]
    places: list[dict[str, list[int]]] = []
    stock = defaultdict(list)
    for words, tags in zip(texts, tag_words(tagger, windower, texts), strict=True):
        places.append(defaultdict(list))
        for place, (word, tag) in enumerate(zip(words, tags, strict=True)):
            if tag in plan.parts_of_speech and word.isalpha():
                places[-1][tag].append(place)
                stock[tag].append(word)
    chance, known = random.Random(seed), {(example.query, example.text) for example in examples}
    found = []
    for example, words, own in zip(examples, texts, places, strict=True):
        if own:
            tag = chance.choice(sorted(own))
            for place in [place for place in own[tag] if chance.random() < plan.swapped_share] or own[tag][:1]:
                words[place] = chance.choice(stock[tag])
            variant = replace(example, text=" ".join(words))
            if (variant.query, variant.text) not in known:
                known.add((variant.query, variant.text))
                found.append((example, variant))
    return found


class Episode(NamedTuple):
    reward: float
    kept_share: float
    # The mean KL divergence of the teacher's answer for a variant from its answer for the original.
    generated_divergence: float
    kept_divergence: float


class Selector(nn.Module):
    """State: the teacher's and the student's outputs. Action: keep or drop. Reward: the change of the dev score."""

    def __init__(self, plan: Augmentation, outputs: int) -> None:
        super().__init__()
        self._plan = plan
        self.policy = nn.Sequential(
            nn.Linear(2 * outputs, plan.selector_hidden), nn.Tanh(), nn.Linear(plan.selector_hidden, 1)
        )
        self.optimiser = torch.optim.Adam(self.parameters(), plan.selector_rate)
        self.episodes: list[Episode] = []
        self._steps: list[tuple[Tensor, Tensor, Tensor]] = []

    def choose(self, teacher: Tensor, student: Tensor, divergence: Tensor) -> Tensor:
        """1 for each variant to learn from, else 0."""
        states = torch.cat([teacher, student.detach()], -1)
        with torch.no_grad():
            fixed = {"random": 0.5, "all": 1.0}.get(self._plan.selector)
            kept = (self._chances(states) if fixed is None else torch.full([len(states)], fixed)).bernoulli()
        self._steps.append((states, kept, divergence))
        return kept

    def reward(self, change: float) -> None:
        """Ends an episode with one step of REINFORCE."""
        if not self._steps:
            return
        states, kept, divergence = map(torch.cat, zip(*self._steps, strict=True))
        self._steps.clear()
        if self._plan.selector == "reinforced":
            # Early episodes gain whatever is kept, so the recent mean gain is taken off.
            recent = [episode.reward for episode in self.episodes[-3:]] or [change]
            likelihood = -nn.functional.binary_cross_entropy(self._chances(states), kept)
            self.optimiser.zero_grad()
            (-(change - sum(recent) / len(recent)) * likelihood).backward()
            self.optimiser.step()
        kept_divergence = (divergence * kept).sum() / kept.sum().clamp(min=1)
        self.episodes.append(Episode(change, kept.mean().item(), divergence.mean().item(), kept_divergence.item()))

    def _chances(self, states: Tensor) -> Tensor:
        # Never certain, or one action would never be tried again.
        chances: Tensor = 0.05 + 0.9 * self.policy(states).squeeze(-1).sigmoid()
        return chances
