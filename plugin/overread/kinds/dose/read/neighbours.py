"""What a log says of a protocol's X-ray doses around the time of each exam.

A scanner that is replaced under the same room name can cut a protocol's doses fivefold overnight.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from overread.core.kind import Record
from overread.kinds.dose.checks.anomaly.falls import MAX_DROP_FACTOR
from overread.kinds.dose.record import DoseRecord, Nearby

NEIGHBOURS = 13


def add_neighbours(records: Sequence[Record]) -> None:
    """Gives each dated row the level of its protocol's doses around that time.

    It fills in records that have just been read, as copies would double a long log's memory.
    """
    series: dict[tuple[object, ...], list[DoseRecord]] = defaultdict(list)
    for record in records:
        if isinstance(record, DoseRecord) and record.identity.performed_at and not record.phantom:
            for field in MAX_DROP_FACTOR:
                if record.totals.get(field, 0) > 0:
                    series[field, record.protocol, record.device, record.child].append(record)
    for (name, *_), rows in series.items():
        if len(rows) < NEIGHBOURS:
            continue
        rows.sort(key=lambda row: row.identity.performed_at or datetime.min)
        windows = sliding_window_view([record.totals[str(name)] for record in rows], NEIGHBOURS)
        levels = np.sort(windows, axis=1)[:, [NEIGHBOURS // 2, 3 * NEIGHBOURS // 4]]
        centred = np.pad(levels, ((NEIGHBOURS // 2,) * 2, (0, 0)), mode="edge")
        for record, level in zip(rows, centred.tolist(), strict=True):
            record.nearby[str(name)] = Nearby(*level)
