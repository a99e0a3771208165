"""Ways to give each order exactly one payment. The connection is in autocommit mode."""

from collections.abc import Callable
from contextlib import suppress

from psycopg import Connection
from psycopg.errors import UniqueViolation

INSERT = "INSERT INTO payments (order_id) VALUES (%s)"
INSERT_IF_NEW = INSERT + " ON CONFLICT DO NOTHING"


def autocommit(connection: Connection, orders: list[str]) -> None:
    # One statement, so that a batch that fails leaves no row.
    connection.execute("INSERT INTO payments (order_id) SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [orders])


def savepoint(connection: Connection, orders: list[str]) -> None:
    with connection.transaction():
        for order in orders:
            with suppress(UniqueViolation), connection.transaction():
                connection.execute(INSERT, [order])


def pipeline(connection: Connection, orders: list[str]) -> None:
    with connection.pipeline(), connection.transaction():
        for order in orders:
            connection.execute(INSERT_IF_NEW, [order], prepare=True)


def copy(connection: Connection, orders: list[str]) -> None:
    try:
        with connection.cursor() as cursor, cursor.copy("COPY payments (order_id) FROM STDIN") as rows:
            for order in orders:
                rows.write_row([order])
    except UniqueViolation:
        # The other orders of a batch have no row yet.
        if len(orders) > 1:
            raise


STYLES: dict[str, Callable[[Connection, list[str]], None]] = {
    style.__name__: style for style in (autocommit, savepoint, pipeline, copy)
}
