"""Weighs each possible cause of a record against its being correct and ordinary.

The model gives the density of a size and its doses among an exam's peers. A slip is likely if
undoing it gives an ordinary exam, and an unusual dose if the rest of the record is ordinary. The
score is the logarithm of the odds of all causes together, so one sum both detects and explains.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overread.kinds.dose import quantities as q
from overread.kinds.dose.case import Exam
from overread.kinds.dose.checks.anomaly.peers import FEATURES, DosePeers
from overread.kinds.dose.checks.anomaly.slips import SLIP_PRIOR, Array, slips

UNUSUAL_DOSE, WRONG_WEIGHT, HEIGHT = "unusual-dose", "unusual-weight", "height-as-weight"
_UNUSUAL_PRIORS = np.array([0.06, 0.08, 0.3, 0.3, 0.3])
"""By feature. Of the paper's 24 real but unusual exposures, 21 were of the CT."""
_UNTYPED_PRIOR = 0.2
_UNUSUAL_SPREAD = 0.6
"""How far a real but unusual dose lies from the median, as a logarithm: about twofold."""
_HEIGHT_SPREAD = 0.08
_RIVAL_ODDS = 3
_SELDOM_REAL_TIMES = 5
GROSS_TIMES = 4.5
"""A dose this far above its peers' median is flagged, whatever their spread or the threshold."""

Run = Callable[[NDArray[np.float32], NDArray[np.int64]], dict[str, NDArray[np.float32]]]
"""The model: from logarithms and peer rows to `log_density`, `log_median` and `spread`."""


@dataclass(frozen=True)
class Batch:
    values: Array
    """Exams by `FEATURES`, with NaN for what is unknown or not modelled."""
    typed_in: Array
    rows: NDArray[np.int64]
    """Two peer rows an exam; the second is -1 where there is only one."""
    log_shares: Array
    log_falls: Array | None = None
    """Added to the model's log medians."""

    @classmethod
    def of(cls, exams: Sequence[Exam], peers: Sequence[DosePeers]) -> "Batch":
        distinct: dict[DosePeers, int] = {}
        where = np.array([distinct.setdefault(p, len(distinct)) for p in peers])
        modelled = np.array([[field in p.fields for field in FEATURES] for p in distinct])
        return cls(
            np.where(modelled[where], feature_values(exams), np.nan),
            np.array([_typed_in(exam) for exam in exams]),
            np.array([(*p.rows, -1)[:2] for p in distinct])[where],
            np.log([(*p.shares, 1.0)[:2] for p in distinct])[where],
        )

    def take(self, exams: NDArray[np.intp]) -> "Batch":
        return Batch(**{name: part[exams] for name, part in vars(self).items() if part is not None})


@dataclass(frozen=True, slots=True)
class PeerFit:
    """How exams lie among their peers, or among the likelier of their two groups."""

    log_density: Array
    log_median: Array
    """Of each dose at the exam's weight; of the weight, given the doses if it is unknown."""
    spread: Array
    row: NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Cause:
    name: str
    columns: tuple[int, ...]
    meant: Array | None
    log_odds: Array
    doubt: Array | float = 0.0
    """Taken off only in naming the cause: a hundredfold dose is flagged, but is seldom real."""

    def plausibility(self, exam: int) -> float:
        doubt = self.doubt if isinstance(self.doubt, float) else self.doubt[exam]
        return float(self.log_odds[exam] - doubt)


@dataclass(frozen=True, slots=True)
class CauseEvidence:
    fit: PeerFit
    causes: Sequence[Cause]

    def log_odds(self, among: Callable[[Cause], bool] = lambda cause: True) -> Array:
        chosen = [cause.log_odds for cause in self.causes if among(cause)]
        nothing = np.full(len(self.fit.row), -np.inf)
        return np.asarray(np.logaddexp.reduce([nothing, *chosen], axis=0))

    def likeliest(self, exam: int) -> Cause:
        """The likeliest reading of the likeliest field."""
        by_field: dict[tuple[int, ...], list[Cause]] = {}
        for cause in self.causes:
            by_field.setdefault(cause.columns, []).append(cause)
        causes = max(
            by_field.values(),
            key=lambda causes: np.logaddexp.reduce([c.plausibility(exam) for c in causes]),
        )
        return max(causes, key=lambda cause: cause.plausibility(exam))

    def rival(self, exam: int, likeliest: Cause) -> Cause | None:
        """A slip in the same field that would explain an unusual dose nearly as well."""
        slipped = [c for c in self.causes if c.columns == likeliest.columns and c.meant is not None]
        best = max(slipped, key=lambda cause: cause.log_odds[exam], default=None)
        close = best and best.log_odds[exam] > likeliest.plausibility(exam) - np.log(_RIVAL_ODDS)
        return best if close else None


def gross_doses(values: Array, log_medians: Array) -> NDArray[np.bool_]:
    """Which values are doses many times their median."""
    gross: NDArray[np.bool_] = np.log(values) - log_medians > np.log(GROSS_TIMES)
    gross[:, 0] = False
    return gross


def feature_values(exams: Sequence[Exam]) -> Array:
    """A dose of 0 is a matter for the rules, and has no logarithm."""
    values = np.array([[exam.values.get(field, 0.0) for field in FEATURES] for exam in exams])
    return np.where(values > 0, values, np.nan).reshape(-1, len(FEATURES))


def _typed_in(exam: Exam) -> list[float]:
    """A scanner writes its own X-ray doses; the weight and a single activity are typed into it."""
    if exam.from_log:
        return [exam.records[0].typed_in.get(field, 1.0) for field in FEATURES]
    typed = (q.WEIGHT, q.ACTIVITY) if len(exam.administrations) == 1 else (q.WEIGHT,)
    return [1.0 if field in typed else np.nan for field in FEATURES]


def weigh(run: Run, batch: Batch) -> CauseEvidence:
    """The odds of each cause, for each exam of the batch."""
    ordinary = _fit(run, batch.values, batch, np.arange(len(batch.values)))
    return CauseEvidence(
        ordinary, [*_slips(run, batch, ordinary), *_free_values(run, batch, ordinary)]
    )


def _fit(run: Run, values: Array, batch: Batch, exams: NDArray[np.intp]) -> PeerFit:
    """Each row of `values` is a reading of one of the batch's exams."""
    rows, log_shares = batch.rows[exams], batch.log_shares[exams]
    reading, slot = np.nonzero(rows >= 0)
    falls = 0.0 if batch.log_falls is None else batch.log_falls[exams]
    outputs = run((np.log(values) - falls).astype(np.float32)[reading], rows[reading, slot])
    joint = np.full(rows.shape, -np.inf)
    joint[reading, slot] = outputs["log_density"].sum(axis=1) + log_shares[reading, slot]
    best = slot == joint.argmax(axis=1)[reading]
    log_median, spread = (
        outputs[name][best].astype(np.float64) for name in ("log_median", "spread")
    )
    return PeerFit(np.logaddexp(*joint.T), log_median + falls, spread, rows[reading, slot][best])


def _slips(run: Run, batch: Batch, ordinary: PeerFit) -> list[Cause]:
    """Every slip of every exam is undone, and the model runs once on them all."""
    found = list(slips(batch.values, batch.typed_in))
    readings = np.repeat(batch.values[None], len(found), axis=0)
    chances = np.empty(readings.shape[:2])
    for index, slip in enumerate(found):
        readings[index][:, slip.columns], chances[index] = slip.meant, slip.chance
        chances[index, np.isnan(slip.meant.sum(axis=1))] = np.nan
    possible = ~np.isnan(chances)
    exams = np.nonzero(possible)[1]
    odds = np.full(possible.shape, -np.inf)
    if len(exams):
        undone = _fit(run, readings[possible], batch, exams).log_density
        odds[possible] = undone + np.log(chances[possible]) - ordinary.log_density[exams]
    return [Cause(s.cause, s.columns, s.meant, row) for s, row in zip(found, odds, strict=True)]


def _free_values(run: Run, batch: Batch, ordinary: PeerFit) -> Iterator[Cause]:
    """The causes under which one value tells nothing, and the rest of the record is ordinary."""
    exams, columns = np.nonzero(~np.isnan(batch.values))
    cells = np.arange(len(exams)), columns
    without = batch.values[exams]
    recorded = np.log(without[cells])
    without[cells] = np.nan
    rest = _fit(run, without, batch, exams)
    implied, spread = rest.log_median[cells], rest.spread[cells]
    others = rest.log_density - ordinary.log_density[exams]
    unusual = others + _heavy_tail(recorded - implied, spread)

    # Where the weight is unknown, a dose must have no say in what is usual for it.
    dose = columns > 0
    ordinary.log_median[exams[dose], columns[dose]] = implied[dose]
    ordinary.spread[exams[dose], columns[dose]] = spread[dose]

    def by_exam(column: int, by_cell: Array, elsewhere: float = -np.inf) -> Array:
        whole = np.full(len(batch.values), elsewhere)
        whole[exams[columns == column]] = by_cell[columns == column]
        return whole

    # What was not typed has no slips, and their share of the prior goes to its being unusual.
    untyped = np.isnan(batch.typed_in[exams, columns]) * _UNTYPED_PRIOR
    odds = unusual + np.log(_UNUSUAL_PRIORS[columns] + untyped)
    doubt = np.maximum(np.abs(recorded - implied) - np.log(_SELDOM_REAL_TIMES), 0)
    for column in np.unique(columns[dose]).tolist():
        yield Cause(UNUSUAL_DOSE, (column,), None, by_exam(column, odds), by_exam(column, doubt, 0))
    meant = np.exp(by_exam(0, implied, np.nan))[:, None]
    height = others + _as_height(recorded, implied, batch.typed_in[exams, 0]) + np.log(SLIP_PRIOR)
    yield Cause(WRONG_WEIGHT, (0,), meant, by_exam(0, odds))
    yield Cause(HEIGHT, (0,), meant, by_exam(0, height))


def _heavy_tail(off: Array, spread: Array) -> Array:
    """Student's t with two degrees of freedom: heavier than any peer group's own tail."""
    scale = _UNUSUAL_SPREAD + spread
    return np.asarray(-1.5 * np.log(2 + (off / scale) ** 2) - np.log(scale))


def _as_height(recorded: Array, log_weight: Array, typed_in: Array) -> Array:
    """The log density of a height in centimetres or metres, for a person of that weight."""
    usual_cm = np.minimum(np.log(30) + 0.42 * log_weight, np.log(168))
    off = recorded - np.log(typed_in) - usual_cm
    off = np.minimum(np.abs(off), np.abs(off + np.log(100)))
    return np.asarray(-0.5 * (off / _HEIGHT_SPREAD) ** 2 - np.log(_HEIGHT_SPREAD * 2.5066))
