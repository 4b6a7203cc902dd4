"""Makes one exam of the rows of a log that has a row for each series."""

from collections.abc import Collection, Sequence

from overread.kinds.dose import quantities as q
from overread.kinds.dose.anatomy import topics, view_of
from overread.kinds.dose.read.values import MAX_TEXT
from overread.kinds.dose.record import DoseRecord, Event, first_stated

_OF_THE_PATIENT = ("weight_kg", "height_m", "age_years", "child", "phantom", "modality", "protocol")


def joined_series(
    rows: Sequence[DoseRecord], names: Sequence[str | None] | None, of_the_exam: Collection[str]
) -> DoseRecord:
    """Adds the doses up, but for a column headed as the exam's that repeats one value."""
    totals, repeated = {}, set()
    for field in dict.fromkeys(field for row in rows for field in row.totals):
        doses = [row.totals[field] for row in rows if field in row.totals]
        if field in of_the_exam and len(set(doses)) == 1:
            repeated.add(field)
        totals[field] = doses[0] if field in repeated else q.rounded(sum(doses))
    events = [
        event
        for row, name in zip(rows, names or [None] * len(rows), strict=True)
        for event in _events(row, name and name[:MAX_TEXT], repeated)
    ]
    stated = {name: first_stated(rows, name) for name in _OF_THE_PATIENT}
    pregnant = [row.pregnancy for row in rows if row.pregnancy in ("yes", "possible")]
    return rows[0].model_copy(
        update=stated
        | {
            "totals": totals,
            "events": tuple(events),
            "administrations": tuple(dict.fromkeys(a for row in rows for a in row.administrations)),
            "pregnancy": pregnant[0] if pregnant else rows[0].pregnancy,
        }
    )


def _events(row: DoseRecord, name: str | None, repeated: Collection[str]) -> Sequence[Event]:
    doses = {field: dose for field, dose in row.totals.items() if field not in repeated}
    if len(row.events) > 1 or not (row.events or doses):
        return row.events
    event = row.events[0] if row.events else Event()
    series = {
        "protocol": name,
        "view": view_of(name),
        "dlp_mgycm": doses.get(q.DLP),
        "dap_gym2": doses.get(q.DAP),
        "air_kerma_gy": doses.get(q.AIR_KERMA),
        "type": "localiser" if "localiser" in topics(name) else None,
    }
    return [event.model_copy(update={key: v for key, v in series.items() if v is not None})]
