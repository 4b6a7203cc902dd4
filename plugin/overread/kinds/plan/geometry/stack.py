"""Beams of one shape, as arrays with a first axis for the beam.

A call to NumPy costs the same for two control points as for dozens, so short beams share theirs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from overread.kinds.plan.geometry.apertures import Apertures, apertures_of
from overread.kinds.plan.geometry.beam import Beam, Collimation, Floats, Layer

MOST_POINTS = 50
"""In a stack of several beams. Past this, larger arrays cost more than fewer calls save."""


@dataclass(frozen=True, slots=True)
class Stack:
    """Its beams have the same collimators, and as many control points in each of their arcs."""

    beams: Sequence[Beam]
    collimation: Collimation
    apertures: Apertures | None
    moves_mm: Floats
    """By beam, interval and leaf, layer after layer."""


def stacks_of(beams: Sequence[Beam], closed_gap_mm: float) -> Iterator[Stack]:
    by_shape = defaultdict(list)
    for beam in beams:
        own = beam.collimation
        layers = [(layer.axis, layer.boundaries.tobytes()) for layer in own.layers]
        by_shape[own.unknown, *own.jaws, *layers, *(arc.stop for arc in beam.arcs)].append(beam)
    for alike in by_shape.values():
        count = max(1, MOST_POINTS // len(alike[0].gantry_deg))
        for start in range(0, len(alike), count):
            yield _stacked(alike[start : start + count], closed_gap_mm)


def _stacked(beams: Sequence[Beam], closed_gap_mm: float) -> Stack:
    every, first = [beam.collimation for beam in beams], beams[0].collimation
    jaws = {axis: np.array([own.jaws[axis] for own in every]) for axis in first.jaws}
    layers = tuple(
        Layer(x.axis, x.boundaries, np.array([own.layers[index].positions for own in every]))
        for index, x in enumerate(first.layers)
    )
    collimation, shape = (
        Collimation(jaws, layers, first.unknown),
        (len(beams), len(beams[0].gantry_deg)),
    )
    banks = [layer.positions.reshape(*shape, -1) for layer in layers]
    leaves = banks[0] if len(banks) == 1 else np.concatenate([np.empty((*shape, 0)), *banks], 2)
    moves = leaves[:, 1:] - leaves[:, :-1]
    np.abs(moves, out=moves)
    return Stack(beams, collimation, apertures_of(collimation, closed_gap_mm), moves)
