"""Takes the place of the template's HTTP handler: an attempt adds the order's id to a set."""

import json
import logging
import os
from collections.abc import Mapping
from enum import Enum, auto

from redis import Redis, RedisError

log = logging.getLogger(__name__)
store = Redis.from_url(f"redis://{os.environ['ACKID_STORE_ADDRESS']}")


class Result(Enum):
    OK = auto()
    RETRYABLE = auto()
    PERMANENT = auto()


def call(_url: str, body: bytes, _headers: Mapping[str, str]) -> Result:
    try:
        store.sadd("orders", json.loads(body)["id"])
    except (ValueError, KeyError, TypeError):
        return Result.PERMANENT
    except RedisError as error:
        log.warning("%r", error)
        return Result.RETRYABLE
    return Result.OK
