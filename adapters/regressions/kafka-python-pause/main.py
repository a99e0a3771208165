"""A kafka-python consumer that pauses during a back-off, so that it can go on polling and stay in its group."""

import logging
import signal
import threading
import time

from kafka import KafkaConsumer
from kafka.consumer.fetcher import ConsumerRecord
from kafka.structs import TopicPartition

import handler
from handler import Result
from settings import Settings


def poll_one(consumer: KafkaConsumer, seconds: float) -> tuple[TopicPartition, ConsumerRecord] | None:
    # 2.1.2 may list a partition with no records.
    polled = consumer.poll(timeout_ms=seconds * 1000, max_records=1)
    return next(((partition, records[0]) for partition, records in polled.items() if records), None)


def wait_paused(consumer: KafkaConsumer, seconds: float) -> None:
    end = time.monotonic() + seconds
    consumer.pause(*consumer.assignment())
    while (left := end - time.monotonic()) > 0:
        # A rebalance may bring partitions that are not paused.
        if polled := poll_one(consumer, min(left, 0.1)):
            partition, record = polled
            consumer.seek(partition, record.offset)
            consumer.pause(partition)
    consumer.resume(*consumer.paused())


def resolve(settings: Settings, consumer: KafkaConsumer, record: ConsumerRecord) -> bool:
    """Handles a record, and says whether it may be committed."""
    for attempt in range(min(settings.attempts, handler.MAX_ATTEMPTS)):
        if attempt:
            wait_paused(consumer, settings.backoff.seconds_after(attempt))
        if handler.call(settings.handler_url, record.value or b"", dict(record.headers)) is not Result.RETRYABLE:
            return True
    return False


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    settings = Settings.from_environment()
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = KafkaConsumer(
        settings.source,
        bootstrap_servers=settings.servers.split(","),
        group_id=settings.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        session_timeout_ms=settings.session_timeout_ms,
        heartbeat_interval_ms=settings.session_timeout_ms // 6,
        max_poll_interval_ms=settings.max_poll_interval_ms,
    )
    while not stopping.is_set():
        if polled := poll_one(consumer, 0.5):
            partition, record = polled
            if resolve(settings, consumer, record):
                consumer.commit()
            else:
                consumer.seek(partition, record.offset)
    consumer.close()


if __name__ == "__main__":
    main()
