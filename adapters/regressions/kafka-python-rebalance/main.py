"""A kafka-python consumer with a rebalance listener that only logs."""

import logging
import signal
import threading
from collections.abc import Iterable

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.errors import CommitFailedError, RebalanceInProgressError

import handler
from handler import Result
from settings import Settings

log = logging.getLogger(__name__)


class LoggingListener(ConsumerRebalanceListener):
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        log.info("Revoked %s", revoked)

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        log.info("Assigned %s", assigned)


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    settings = Settings.from_environment()
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = KafkaConsumer(
        bootstrap_servers=settings.servers.split(","),
        group_id=settings.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        session_timeout_ms=settings.session_timeout_ms,
        heartbeat_interval_ms=settings.session_timeout_ms // 6,
        max_poll_interval_ms=settings.max_poll_interval_ms,
    )
    consumer.subscribe([settings.source], listener=LoggingListener())
    while not stopping.is_set():
        for partition, (record,) in consumer.poll(timeout_ms=500, max_records=1).items():
            result = handler.call_with_retries(settings, stopping, record.value or b"", dict(record.headers))
            if result not in (Result.OK, Result.PERMANENT):
                consumer.seek(partition, record.offset)
                continue
            try:
                consumer.commit()
            except (CommitFailedError, RebalanceInProgressError) as error:
                log.warning("The commit failed: %s", error)
    consumer.close()


if __name__ == "__main__":
    main()
