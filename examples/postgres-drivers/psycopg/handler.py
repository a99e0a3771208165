"""Takes the place of the template's HTTP handler: an attempt is a write to PostgreSQL."""

import json
import logging
import os
import threading
from collections.abc import Mapping
from enum import Enum, auto

import psycopg
from psycopg_pool import ConnectionPool

from settings import Settings
from styles import STYLES

MAX_ATTEMPTS = 10

log = logging.getLogger(__name__)
write = STYLES[os.environ["STYLE"]]
pool = ConnectionPool(
    os.environ["ACKID_POSTGRES_URL"],
    kwargs={"autocommit": True},
    min_size=1,
    timeout=3,
    # Otherwise a connection that broke while it was idle would cost a message an attempt.
    check=ConnectionPool.check_connection,
    open=True,
)

Headers = Mapping[str, str | bytes | None]


class Result(Enum):
    OK = auto()
    RETRYABLE = auto()
    PERMANENT = auto()


def pay(bodies: list[bytes]) -> Result:
    try:
        orders = [json.loads(body)["id"] for body in bodies]
    except (ValueError, KeyError, TypeError):
        return Result.PERMANENT
    try:
        with pool.connection() as connection:
            write(connection, orders)
    except psycopg.Error as error:
        log.warning("%r", error)
        return Result.PERMANENT if isinstance(error, psycopg.DataError | psycopg.IntegrityError) else Result.RETRYABLE
    return Result.OK


def call(_url: str, body: bytes, _headers: Headers) -> Result:
    return pay([body])


def call_with_retries(settings: Settings, stopping: threading.Event, body: bytes, _headers: Headers) -> Result | None:
    """Gives the last attempt's result, or None if the consumer stopped during a back-off."""
    for attempt in range(1, min(settings.attempts, MAX_ATTEMPTS)):
        if (result := pay([body])) is not Result.RETRYABLE:
            return result
        if stopping.wait(settings.backoff.seconds_after(attempt)):
            return None
    return pay([body])
