"""A confluent-kafka consumer that reads batches with end-of-partition events on, and commits after each."""

import signal
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Message

import handler
from handler import Result
from settings import Settings

BATCH_SIZE = 100


def resolve(settings: Settings, stopping: threading.Event, message: Message) -> None:
    if error := message.error():
        if error.code() == KafkaError._PARTITION_EOF:
            return
        raise KafkaException(error)
    result = handler.call_with_retries(settings, stopping, message.value() or b"", dict(message.headers() or []))
    if result not in (Result.OK, Result.PERMANENT):
        raise SystemExit("A message is unfinished, so its batch stays uncommitted.")


def commit(consumer: Consumer) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as failure:
        # A batch of nothing but events leaves nothing to commit.
        if failure.args[0].code() != KafkaError._NO_OFFSET:
            raise


def main() -> None:
    settings = Settings.from_environment()
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = Consumer(
        {
            "bootstrap.servers": settings.servers,
            "group.id": settings.group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "session.timeout.ms": settings.session_timeout_ms,
            "heartbeat.interval.ms": settings.session_timeout_ms // 6,
            "max.poll.interval.ms": settings.max_poll_interval_ms,
        }
    )
    consumer.subscribe([settings.source])
    try:
        while not stopping.is_set():
            batch = consumer.consume(BATCH_SIZE, timeout=0.5)
            for message in batch:
                resolve(settings, stopping, message)
            if batch:
                commit(consumer)
    finally:
        consumer.close()


if __name__ == "__main__":
    main()
