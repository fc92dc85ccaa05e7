"""Texts written for the tests, and ways to read results."""

import random

from hypothesis import settings

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

SENTENCES = [
    "The utility will close its last coal plant and connect two offshore wind farms.",
    "Cyclones destroyed a fifth of the island's homes.",
    "The committee met four times.",
    "Herders will receive fodder reserves and insurance against failed rains, starting in the north.",
    "Les inondations ont détruit les récoltes de riz dans le delta.",
    "El país ampliará el metro y las ciclovías de la capital.",
    "A supplier was caught using child labour.",
    "Peatlands",
    "The bank issued a green bond to finance rooftop solar for schools, clinics and small firms in ten provinces.",
]
GERMAN = "Die Regierung will den Ausbau der Windenergie in den kommenden Jahren deutlich beschleunigen."
FILLER = "The annex lists the documents that were consulted. The tables follow the usual order. "


def mixtures(count, seed=0):
    """Distinct texts from one word to several windows long."""
    chance, words = random.Random(seed), " ".join(SENTENCES[:4]).split()
    return [
        " ".join(chance.choices(words, k=chance.choice([1, 5, 9, 20, 22, 45, 200]))) + f" {n}" for n in range(count)
    ]


def selected(scores):
    return {score.label for score in scores if score.selected}


def by_label(scores):
    return {score.label: score.probability for score in scores}


def shares(profile):
    return {share.label: share.share for share in (*profile.topics, *profile.sentiments, *profile.issues)}
