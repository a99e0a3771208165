"""confluent-kafka's at-least-once pattern, or with --defaults its default settings, in the template's poll loop."""

import logging
import os
import signal
import sys
import threading
from typing import Any

from confluent_kafka import KafkaException, Message

from bulk import BulkHandler
from handler import Result
from kafka_consumer import KafkaConsumer
from settings import Settings

log = logging.getLogger(__name__)


class StoringConsumer(KafkaConsumer):
    """Stores the offset of each finished message, for the client to commit in the background."""

    def consumer_config(self) -> dict[str, Any]:
        return super().consumer_config() | {"enable.auto.commit": True, "enable.auto.offset.store": False}

    def mark_finished(self, message: Message) -> None:
        try:
            self.consumer.store_offsets(message)
        except KafkaException as error:
            log.warning("The offset was not stored: %s", error)


class BulkConsumer(StoringConsumer):
    """The same for `ackid bench`, where no message fails twice."""

    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        super().__init__(settings, stopping)
        self.handler = BulkHandler(os.environ["ACKID_BULK_URL"])

    def consumer_config(self) -> dict[str, Any]:
        # By default the client rests for a second whenever its queue fills.
        return super().consumer_config() | {"fetch.queue.backoff.ms": 10}

    def resolve(self, message: Message) -> bool:
        while (result := self.handler.call(message.value() or b"")) is Result.RETRYABLE:
            self.stopping.wait(self.settings.backoff.seconds_after(1))
        if result is Result.PERMANENT and self.producer is not None and self.settings.dead_letter:
            return self.store_dead_letter(self.producer, self.settings.dead_letter, message)
        return True


class DefaultConsumer(KafkaConsumer):
    """Sets only what it takes to log in and to read the source from its start."""

    def client_config(self) -> dict[str, Any]:
        return self.connection_config()

    def consumer_config(self) -> dict[str, Any]:
        return self.client_config() | {"group.id": self.settings.group, "auto.offset.reset": "earliest"}

    def mark_finished(self, message: Message) -> None:
        """The client stored the offset when poll() returned the message."""


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    configured = BulkConsumer if "ACKID_BULK_URL" in os.environ else StoringConsumer
    consumer = DefaultConsumer if "--defaults" in sys.argv else configured
    consumer(Settings.from_environment(), stopping).run()


if __name__ == "__main__":
    main()
