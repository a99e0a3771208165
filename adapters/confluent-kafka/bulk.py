"""Plays the calls of `ackid bench`: does as each payload says, and reports the ok calls in batches."""

import threading
import time

from handler import Result, opener

REPORT_PAUSE_SECONDS = 0.02
POISON, FLAKY = b"pr"


class BulkHandler:
    def __init__(self, url: str) -> None:
        self.lines: list[bytes] = []
        self.failed: set[bytes] = set()
        threading.Thread(target=self.report, args=[url], daemon=True).start()

    def call(self, payload: bytes) -> Result:
        message_id, outcome = payload[7:23], payload[33]
        if micros := int(payload[47:54]):
            time.sleep(micros / 1e6)
        if outcome == POISON:
            return Result.PERMANENT
        if outcome == FLAKY and message_id not in self.failed:
            self.failed.add(message_id)
            return Result.RETRYABLE
        self.lines.append(b"%s %d\n" % (message_id, time.time_ns() // 1000))
        return Result.OK

    def report(self, url: str) -> None:
        while True:
            lines = self.lines[:]
            del self.lines[: len(lines)]
            opener.open(url, data=b"".join(lines)).close()
            time.sleep(REPORT_PAUSE_SECONDS)
