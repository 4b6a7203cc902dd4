"""Metrics of leaf speed, acceleration and dose rate (Park 2014 and 2015)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overread.kinds.plan.geometry.apertures import anywhere
from overread.kinds.plan.geometry.beam import Bools, Floats

INDEX_LIMITS = (2, 1, 0.5, 0.2)
SPEED_BINS_CM_S = (0, 0.4, 0.8, 1.2, 1.6, 2)
ACCELERATION_BINS_CM_S2 = (0, 1, 2, 4, 6)

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Timing:
    """The limits of a machine, from which the times that a plan does not store are derived."""

    gantry_deg_s: float
    dose_rate_mu_min: float
    leaf_mm_s: float | None = None


@dataclass(frozen=True, slots=True)
class _Spread:
    """The speeds or the accelerations of one arc, in a form that pools with other arcs'."""

    intervals: int
    mean: Floats
    variance: Floats
    """Like `mean`, by leaf."""
    below: Sequence[int]
    """How many values of the leaves in the field are under each bin's upper edge."""


@dataclass(frozen=True, slots=True)
class Motion:
    """One arc."""

    moving: Bools
    """By leaf."""
    in_field: Bools
    """The leaves that move, and are open at some control point."""
    speed_cm_s: Floats
    speed_change_cm_s: Floats
    """Like `speed_cm_s`, by moving leaf and interval."""
    speeds: _Spread
    accelerations: _Spread
    mu_per_s: Floats
    emphasis: Floats
    """Park's weight for changes of gantry speed and dose rate."""


def durations_s(gantry_deg: Floats, mu: Floats, moves_mm: Floats, timing: Timing) -> Floats:
    """From each interval's rotation, MU and leaf moves: the slowest one sets the time."""
    seconds = np.maximum(
        np.abs(gantry_deg) / timing.gantry_deg_s, mu * 60 / timing.dose_rate_mu_min
    )
    if timing.leaf_mm_s:
        slowest = np.maximum(seconds, moves_mm.max(axis=1) / timing.leaf_mm_s)
        return np.where(seconds > _ROUNDING, slowest, 0)
    return seconds


def motion_of(
    gantry_deg: Floats, mu: Floats, moves_mm: Floats, in_field: Bools, timing: Timing
) -> Motion:
    """From each interval's rotation, MU and leaf moves."""
    seconds = durations_s(gantry_deg, mu, moves_mm, timing)
    timed, moving = seconds > _ROUNDING, anywhere(moves_mm, 0)
    seconds = seconds[timed]
    speed = moves_mm.T[moving].compress(timed, axis=1) * (0.1 / seconds)
    change = np.abs(speed[:, 1:] - speed[:, :-1])
    speeds = _spread(speed, moving, in_field, SPEED_BINS_CM_S)
    accelerations = _spread(change / seconds[:-1], moving, in_field, ACCELERATION_BINS_CM_S2)
    mu_per_s = mu[timed] / seconds
    emphasis = _weight(mu_per_s) * _weight(np.abs(gantry_deg[timed]) / seconds)
    return Motion(moving, in_field, speed, change, speeds, accelerations, mu_per_s, emphasis)


def motion_metrics(arcs: Sequence[Motion]) -> dict[str, float]:
    """Of these arcs together."""
    rates = np.concatenate([arc.mu_per_s for arc in arcs]) * 60
    metrics = {"adr": rates.mean(), "sdr": rates.std()} if len(rates) else {}
    metrics |= _distribution("s", arcs, [arc.speeds for arc in arcs], SPEED_BINS_CM_S)
    accelerations = [arc.accelerations for arc in arcs]
    if found := _distribution("a", arcs, accelerations, ACCELERATION_BINS_CM_S2):
        metrics |= found
        if len({arc.in_field.shape for arc in arcs}) == 1:
            metrics |= _modulation_indices(arcs)
    return metrics


def _spread(values: Floats, moving: Bools, in_field: Bools, bins: Sequence[float]) -> _Spread:
    intervals, (mean, variance) = values.shape[1], np.zeros((2, len(moving)))
    mean[moving] = own = values.sum(axis=1) / max(intervals, 1)
    deviations = values - own[:, None]
    variance[moving] = np.vecdot(deviations, deviations) / max(intervals, 1)
    counted = values[in_field[moving]]
    below = [int(np.count_nonzero(counted < edge - _ROUNDING)) for edge in bins[1:]]
    return _Spread(intervals, mean, variance, below)


def _pooled(counts: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and the SD of several groups together, which lie along the first axis."""
    shares = counts / counts.sum()
    mean = shares @ means
    return mean, np.sqrt(shares @ (variances + np.square(means - mean)))


def _distribution(
    letter: str, arcs: Sequence[Motion], spreads: Sequence[_Spread], bins: Sequence[float]
) -> dict[str, float]:
    """Of the leaves in the field. Empty if they have no values."""
    in_field = np.concatenate([arc.in_field for arc in arcs])
    counts = np.repeat([one.intervals for one in spreads], [len(one.mean) for one in spreads])
    counts = counts * in_field
    if not (total := int(counts.sum())):
        return {}
    means = np.concatenate([one.mean for one in spreads])
    mean, sd = _pooled(counts, means, np.concatenate([one.variance for one in spreads]))
    below = [0, *map(sum, zip(*(one.below for one in spreads), strict=True))]
    shares = {
        f"{letter}_{bins[index]}-{bins[index + 1]}": (below[index + 1] - count) / total
        for index, count in enumerate(below[:-1])
    }
    return shares | {f"al{letter}": float(mean), f"sl{letter}": float(sd)}


def _modulation_indices(arcs: Sequence[Motion]) -> dict[str, float]:
    """The integrals of z(f) in closed form: the mean of min(k, the value in SDs)."""
    per_speed_sd = _per_sd([arc.speeds for arc in arcs])
    per_acceleration_sd = _per_sd([arc.accelerations for arc in arcs])
    n_speeds = sum(arc.speeds.intervals for arc in arcs)
    n_changes = sum(arc.accelerations.intervals for arc in arcs)
    indices: dict[str, float] = defaultdict(float)
    for arc in arcs:
        speed = arc.speed_cm_s * per_speed_sd[arc.moving, None]
        either = arc.speed_change_cm_s * per_acceleration_sd[arc.moving, None]
        np.maximum(speed[:, :-1], either, out=either)
        for limit in INDEX_LIMITS:  # Falling, so that each can clip in place.
            by_interval = either.clip(0, limit, out=either).sum(axis=0)
            indices[f"mis_{limit}"] += speed.clip(0, limit, out=speed).sum() / n_speeds
            indices[f"mia_{limit}"] += by_interval.sum() / n_changes
            indices[f"mit_{limit}"] += by_interval @ arc.emphasis / n_changes
    return indices


def _per_sd(spreads: Sequence[_Spread]) -> Floats:
    """By leaf."""
    _, sd = _pooled(
        np.array([one.intervals for one in spreads]),
        np.array([one.mean for one in spreads]),
        np.array([one.variance for one in spreads]),
    )
    return 1 / np.where(sd > _ROUNDING, sd, np.inf)


def _weight(rates: Floats) -> Floats:
    weight: Floats = 2 / (1 + np.exp(-np.abs(np.diff(rates)) / 2))
    return weight
