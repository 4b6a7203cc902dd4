"""Measures each arc once, and pools arcs into the metrics of a beam or a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from overread.kinds.plan.geometry.apertures import Apertures, anywhere, reach_across, reach_along
from overread.kinds.plan.geometry.beam import AXES, STILL_MM, Axis, Bools, Floats, Layer
from overread.kinds.plan.geometry.stack import Stack
from overread.kinds.plan.metrics.motion import Motion, Timing, motion_metrics, motion_of
from overread.kinds.plan.metrics.shape import (
    control_point_weights,
    field_metrics,
    gap_moments,
    leaf_metrics,
    shares_of,
)

LTMCS_SCALE_MM = 1000
REFERENCE_FRACTION_GY = 2


@dataclass(frozen=True, slots=True)
class Arc:
    """An arc, or a whole fixed beam."""

    mu: float
    field_cm: tuple[float, float]
    """The widest opening in X and in Y."""
    means: dict[str, float]
    """The metrics that pool as an MU-weighted mean."""
    gaps: Sequence[float] | None = None
    motion: Motion | None = None


def measure_arcs(stack: Stack, timings: Mapping[int, Timing | None]) -> dict[int, list[Arc]]:
    """The arcs that deliver MU through an opening, by place in the stack.

    Only of the beams in `timings`. Where that holds None, nothing has a speed.
    """
    arcs: dict[int, list[Arc]] = {place: [] for place in range(len(stack.beams))}
    if stack.apertures is None:
        return arcs
    idle = [0.0] * stack.moves_mm.shape[1]
    mu = np.array([(at in timings and b.interval_mu) or idle for at, b in enumerate(stack.beams)])
    for points in stack.beams[0].arcs:
        intervals = slice(points.start, points.stop - 1)
        weights = control_point_weights(mu[:, intervals])
        open_weights = weights * (stack.apertures.area_mm2[:, points] > 0)
        (places,) = anywhere(open_weights, 1).nonzero()
        if not len(places):
            continue
        chosen = places if len(places) < len(mu) else slice(None)  # A slice copies nothing.
        part, own_mu = stack.apertures[chosen, points], mu[chosen, intervals]
        weights, open_shares = weights[places], shares_of(open_weights[places])
        total, opened = own_mu.sum(axis=1, keepdims=True), anywhere(part.open, 1)
        shares = weights / total
        means = field_metrics(part, shares, open_shares)
        gaps: Sequence[Any] = [None] * len(places)
        if layers := stack.collimation.layers:
            means |= leaf_metrics(part, shares, open_shares, own_mu / total)
            gaps = gap_moments(part, weights).tolist()
            moves = stack.moves_mm[chosen, intervals]
            travel = moves.sum(axis=1)
            in_field = _exposed_leaves(layers, part.boundaries, opened) & (travel > STILL_MM)
            means["lt"] = np.vecdot(travel, in_field) / np.maximum(in_field.sum(axis=1), 1)
            means["ltmcs"] = means["mcs"] * np.maximum(0, 1 - means["lt"] / LTMCS_SCALE_MM)
        jaws = {axis: own[places, points] for axis, own in stack.collimation.jaws.items()}
        table = np.array([total[:, 0], *_field_mm(jaws, part, opened), *means.values()]).T.tolist()
        for row, place in enumerate(places.tolist()):
            arc_mu, x, y, *values = table[row]
            motion = None
            if layers and (timing := timings[place]):
                steps = np.array(stack.beams[place].steps_deg[intervals])
                motion = motion_of(steps, own_mu[row], moves[row], in_field[row], timing)
            own = dict(zip(means, values, strict=True))
            arcs[place].append(Arc(arc_mu, (x / 10, y / 10), own, gaps[row], motion))
    return arcs


def pooled(arcs: Sequence[Arc]) -> dict[str, float]:
    """A metric that has no meaning for any of the arcs is left out."""
    metrics: dict[str, float] = {}
    mu: dict[str, float] = {}
    for arc in arcs:
        for name, mean in arc.means.items():
            metrics[name] = metrics.get(name, 0) + arc.mu * mean
            mu[name] = mu.get(name, 0) + arc.mu
    metrics = {name: total / mu[name] for name, total in metrics.items()}
    if moments := [arc.gaps for arc in arcs if arc.gaps]:
        count, total, squares = map(sum, zip(*moments, strict=True))
        variance = squares / count - (total / count) ** 2
        metrics |= {"alg": total / count, "slg": variance**0.5 if variance > 1e-9 else 0}
    if motions := [arc.motion for arc in arcs if arc.motion]:
        metrics |= motion_metrics(motions)
    return metrics


def plan_figures(
    arcs: Sequence[Arc], total_mu: float | None, dose_gy: float | None
) -> dict[str, float]:
    """The metrics that only a plan has. Arcs after the second have none of their own."""
    figures = {"dose": dose_gy} if dose_gy else {}
    if dose_gy and total_mu:
        figures["pmu"] = total_mu * REFERENCE_FRACTION_GY / dose_gy
    for index, arc in enumerate(arcs[:2], start=1):
        figures[f"x{index}"], figures[f"y{index}"] = arc.field_cm
        if total_mu:
            figures[f"mu{index}"] = arc.mu
    return figures


def _exposed_leaves(layers: Sequence[Layer], boundaries: Floats, opened: Bools) -> Bools:
    """For every leaf of every layer, whether a strip behind it ever opens."""
    middles = (boundaries[:-1] + boundaries[1:]) / 2
    opened_before = np.zeros((len(opened), len(boundaries)), int)
    opened.cumsum(axis=1, out=opened_before[:, 1:])
    banks = []
    for layer in layers:
        counts = opened_before.take(middles.searchsorted(layer.boundaries), axis=1)
        banks += [counts[:, 1:] > counts[:, :-1]] * 2
    return np.concatenate(banks, axis=1)


def _field_mm(jaws: Mapping[Axis, Floats], apertures: Apertures, opened: Bools) -> list[Floats]:
    """In X and Y: between the jaws, or on an axis that has none, across the open leaves."""
    sizes = []
    for axis in AXES:
        if axis in jaws:
            sizes.append((jaws[axis][..., 1] - jaws[axis][..., 0]).max(axis=1))
            continue
        low, high = (
            reach_along(apertures.left, apertures.right, apertures.open)
            if axis == apertures.axis
            else reach_across(apertures.boundaries, opened)
        )
        sizes.append(high - low)
    return sizes
