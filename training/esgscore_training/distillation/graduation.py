"""Fits, on dev data, what a trained student needs to serve: its calibration and its limit of doubt."""

import numpy as np
import torch

from esgscore_server.decisions import Floats, doubts, probabilities
from esgscore_server.manifest import Description, Distilled
from esgscore_training.calibration import fit_calibration
from esgscore_training.distillation.course import Course
from esgscore_training.distillation.distiller import Distiller
from esgscore_training.distillation.lessons import readings
from esgscore_training.distillation.recipe import StudentRecipe
from esgscore_training.distillation.teachers import read_rows
from esgscore_training.examples import Example

# Texts without themes are paired among themselves, which gives few close pairs; so this many each.
_PARTNERS = 20


def describe_heads(recipe: StudentRecipe, course: Course, distiller: Distiller) -> list[Description]:
    heads, scores = [], distiller.dev_scores()
    for index, (teacher, pool) in enumerate(zip(course.teachers, course.pools, strict=True)):
        model, dev = teacher.description, pool.dev_examples
        read = readings(teacher, dev)
        own = distiller.outputs(read_rows(course.vocabulary.windower, model, read))[index]
        wanted = teacher.outputs(read)
        if model.reads == "towers":
            own, wanted = (_cosines(vectors, read, dev) for vectors in (own, wanted))
        # Calibrated to the teacher's probabilities, so that its thresholds carry over and the two can be mixed.
        soft = torch.from_numpy(probabilities(wanted, model))
        calibration = fit_calibration(torch.from_numpy(own), soft, torch.ones_like(soft).bool(), model.multi_label)
        fitted = model.model_copy(update={"calibration": calibration})

        plan = recipe.heads.get(model.task)
        share = plan.escalated_share if plan and plan.escalated_share is not None else recipe.escalated_share
        limit = float(np.quantile(doubts(probabilities(own, fitted), fitted), 1 - share))
        start = sum(distiller.sizes[:index])
        measure = "cosine with the teacher" if model.reads == "towers" else "micro-F1"
        changes = {
            "id": f"{model.task}-{recipe.id}",
            "languages": (plan and plan.languages) or model.languages,
            "sources": pool.credits,
            "scores": {f"dev: {measure}": scores[model.task]},
            "known_failures": [*(plan.known_failures if plan else ()), *model.known_failures],
            "student": Distilled(
                teacher=model.id, columns=(start, start + distiller.sizes[index]), doubt_limit=round(limit, 4)
            ),
        }
        heads.append(fitted.model_copy(update=changes))
    return heads


def _cosines(vectors: Floats, read: list[Example], dev: list[Example]) -> Floats:
    place = {example.text: index for index, example in enumerate(read)}
    pairs = [(place[example.query], place[example.text]) for example in dev if example.query]
    left, right = (
        np.array(pairs).T if pairs else np.random.default_rng(0).integers(len(read), size=(2, _PARTNERS * len(read)))
    )
    cosines: Floats = (vectors[left] * vectors[right]).sum(1, keepdims=True)
    return cosines
