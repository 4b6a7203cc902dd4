"""Small named values: the change-log cursor, the sweep's place."""

from typing import Any

from sqlalchemy import Connection, bindparam, select

from overread.store.database import put
from overread.store.tables import state

_VALUE = select(state.c.value).where(state.c.name == bindparam("name"))


def load(connection: Connection, name: str) -> Any:
    return connection.scalar(_VALUE, {"name": name})


def save(connection: Connection, name: str, value: Any) -> None:
    put(connection, state, {"name": name, "value": value})
