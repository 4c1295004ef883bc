"""What an analyst should know about the responses before trusting a fit."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from irtformula.data.levels import label
from irtformula.errors import listing
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR
from irtformula.lowering.table import Finding


def audit(model: ModelIR, frame: Frame) -> list[Finding]:
    sizes = [f"{len(each.labels):,} levels of {each.name}" for each in model.factors.values()]
    findings = [Finding("data", ", ".join([f"{frame.size:,} responses", *sizes]) + ".")]
    if model.family.has_categories:
        findings += [
            _category_map(model, frame),
            *_empty_categories(model, frame),
            *_extremes(model, frame),
        ]
    if model.person and model.item:
        findings += _design(model, frame, model.person, model.item)
    return findings


def _category_map(model: ModelIR, frame: Frame) -> Finding:
    counts = np.bincount(frame.columns["y"].astype(int), minlength=len(model.categories))
    binary = model.family.scale is Scale.BINARY
    meanings = (
        ("failure", "success") if binary else [f"category {k + 1}" for k in range(len(counts))]
    )
    parts = zip(model.categories, meanings, counts, strict=True)
    mapped = ", ".join(f"{label(code)} = {meaning} ({count:,})" for code, meaning, count in parts)
    return Finding("data", f"Categories of '{model.response}': {mapped}.")


def _empty_categories(model: ModelIR, frame: Frame) -> Iterator[Finding]:
    if not model.steps:
        chosen = np.bincount(frame.columns["y"].astype(int), minlength=len(model.categories))
        unused = [label(model.categories[k]) for k in np.flatnonzero(chosen == 0)]
        if unused:
            text = f"No response in '{model.response}' is {listing(unused)}. Check the coding."
            yield Finding("data", text, warns=True)
        return
    thresholds = model.intercepts[0]
    firsts = np.cumsum(thresholds.counts) - thresholds.counts
    groups = np.searchsorted(firsts, frame.columns["first"])
    seen = np.zeros((len(firsts), len(model.categories)), dtype=bool)
    seen[groups, frame.columns["y"].astype(int)] = True
    slots = model.parameters[thresholds.centred].slots
    labels = [slots[k].group for k in (range(len(firsts)) if thresholds.spacing else firsts)]
    empty = [
        f"{labels[group]}: {label(model.categories[k])}".removeprefix(": ")
        for group, k in zip(*np.nonzero(~seen), strict=True)
        if k <= thresholds.counts[group]
    ]
    if empty:
        yield Finding(
            "data",
            f"Empty categories, which nobody chose: {listing(empty)}. Their thresholds are kept "
            "and rest on the prior.",
            warns=True,
        )


def _extremes(model: ModelIR, frame: Frame) -> Iterator[Finding]:
    if model.family.scale is Scale.NOMINAL:
        return
    responses = frame.columns["y"]
    top = frame.columns["steps"] if model.steps else 1
    verbs = (
        ("passed", "failed")
        if model.family.scale is Scale.BINARY
        else ("answered at the top", "answered at the bottom")
    )
    for name in filter(None, (model.item, model.person)):
        labels, codes = np.array(model.factors[name].labels, dtype=object), frame.codes[name]
        answered = np.bincount(codes, minlength=len(labels)) > 0
        for verb, others in zip(verbs, (responses < top, responses > 0), strict=True):
            extreme = labels[answered & (np.bincount(codes, others, len(labels)) == 0)]
            if len(extreme) and name == model.item:
                pooled = any(block.factor == name for block in model.blocks)
                text = f"Items that everybody {verb}: {listing(extreme)}."
                yield Finding("data", f"{text} Their estimates rest on the prior.", not pooled)
            elif len(extreme):
                yield Finding("data", f"Persons who {verb} every item: {len(extreme):,}.")


def _design(model: ModelIR, frame: Frame, person: str, item: str) -> Iterator[Finding]:
    persons, items = (len(model.factors[name].labels) for name in (person, item))
    places = (frame.codes[person], frame.codes[item] + persons)
    links = sparse.csr_array((np.ones(frame.size, dtype=np.int32), places), (persons + items,) * 2)
    repeated = int((links.data > 1).sum())
    if repeated:
        text = f"Repeated person-item pairs: {repeated:,}. Each repeat counts as a response."
        yield Finding("data", text)
    yield Finding(
        "data", f"{links.nnz / (persons * items):.1%} of the person-item pairs have a response."
    )
    parts = connected_components(links, directed=False)[1]
    separate, first = np.unique(parts[places[1]], return_index=True)
    if len(separate) > 1:
        examples = (model.factors[item].labels[code] for code in frame.codes[item][first])
        yield Finding(
            "data",
            f"The design is disconnected: {len(separate):,} booklets share no person and no item "
            f"(one item of each: {listing(examples, 4)}). Only the assumption of one population "
            "puts them on one scale; common items would link them.",
            warns=True,
        )
