"""The business logic: one HTTP request for each attempt at a message."""

import threading
from collections.abc import Mapping
from enum import Enum, auto
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from settings import Settings

FORWARDED_HEADERS = ("ackid-id", "tenant-id", "user-id", "traceparent")
MAX_ATTEMPTS = 10
TIMEOUT_SECONDS = 65

# The handler is on this machine, whatever HTTP_PROXY says.
opener = build_opener(ProxyHandler({}))

Headers = Mapping[str, str | bytes | None]


class Result(Enum):
    OK = auto()
    RETRYABLE = auto()
    PERMANENT = auto()


def call(url: str, body: bytes, headers: Headers) -> Result:
    request = Request(url, data=body, method="POST")
    for name in FORWARDED_HEADERS:
        if (value := headers.get(name)) is not None:
            request.add_header(name, value if isinstance(value, str) else value.decode("latin-1"))
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS):
            return Result.OK
    except HTTPError as error:
        return Result.PERMANENT if 400 <= error.code < 500 else Result.RETRYABLE
    except (OSError, HTTPException):
        return Result.RETRYABLE


def call_with_retries(settings: Settings, stopping: threading.Event, body: bytes, headers: Headers) -> Result | None:
    """Gives the last attempt's result, or None if the consumer stopped during a back-off."""
    for attempt in range(1, min(settings.attempts, MAX_ATTEMPTS)):
        if (result := call(settings.handler_url, body, headers)) is not Result.RETRYABLE:
            return result
        if stopping.wait(settings.backoff.seconds_after(attempt)):
            return None
    return call(settings.handler_url, body, headers)
