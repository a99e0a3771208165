"""The consumer's settings, read from Ackid's variables."""

import os
import random
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Backoff:
    first_ms: int
    factor: float
    max_ms: float
    jitter: float

    def seconds_after(self, attempt: int) -> float:
        nominal_ms = min(self.first_ms * self.factor ** (attempt - 1), self.max_ms)
        return nominal_ms * random.uniform(1 - self.jitter, 1 + self.jitter) / 1000


@dataclass(frozen=True)
class Settings:
    broker: str
    servers: str
    username: str | None
    password: str | None = field(repr=False)
    source: str
    group: str
    dead_letter: str | None
    handler_url: str
    strict: bool
    attempts: int
    backoff: Backoff
    ordered: bool
    ack_wait_ms: int
    session_timeout_ms: int
    max_poll_interval_ms: int
    group_protocol: str | None
    io_timeout_ms: int

    @staticmethod
    def from_environment() -> "Settings":
        env = os.environ
        return Settings(
            broker=env["ACKID_BROKER"],
            servers=env["ACKID_SERVERS"],
            username=env.get("ACKID_USERNAME"),
            password=env.get("ACKID_PASSWORD"),
            source=env["ACKID_SOURCE"],
            group=env["ACKID_GROUP"],
            dead_letter=env.get("ACKID_DEAD_LETTER"),
            handler_url=env["ACKID_HANDLER_URL"],
            strict=env.get("ACKID_MODE") != "loose",
            attempts=int(env["ACKID_ATTEMPTS"]),
            backoff=Backoff(
                first_ms=int(env.get("ACKID_BACKOFF_MS", "0")),
                factor=float(env.get("ACKID_BACKOFF_FACTOR", "1")),
                max_ms=float(env.get("ACKID_BACKOFF_MAX_MS", "inf")),
                jitter=float(env.get("ACKID_JITTER", "0")),
            ),
            ordered=env.get("ACKID_ORDERED") == "true",
            ack_wait_ms=int(env.get("ACKID_ACK_WAIT_MS", "30000")),
            session_timeout_ms=int(env.get("ACKID_SESSION_TIMEOUT_MS", "45000")),
            max_poll_interval_ms=int(env.get("ACKID_MAX_POLL_INTERVAL_MS", "300000")),
            group_protocol=env.get("ACKID_GROUP_PROTOCOL"),
            io_timeout_ms=int(env["ACKID_IO_TIMEOUT_MS"]),
        )
