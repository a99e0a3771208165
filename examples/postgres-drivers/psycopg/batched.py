"""The template's Kafka consumer, writing several messages at once. If that fails, each goes by itself."""

import logging
import signal
import threading

from confluent_kafka import Consumer, Message, TopicPartition

import handler
from handler import Result
from kafka_consumer import PAUSE_SECONDS, KafkaConsumer
from settings import Settings

BATCH_SIZE = 10


class BatchingConsumer(KafkaConsumer):
    batch: list[Message]

    def step(self) -> None:
        batch = self.collect()
        written = len(batch) > 1 and handler.pay([message.value() or b"" for message in batch]) is Result.OK
        rewound: set[int | None] = set()
        for message in batch:
            if message.partition() in rewound:
                continue
            if written or self.resolve(message):
                self.mark_finished(message)
            else:
                self.rewind(message)
                rewound.add(message.partition())
        self.commit()

    def collect(self) -> list[Message]:
        if self.producer is not None:
            self.producer.poll(0)
        # consume() would go on collecting across a rebalance, and return messages of partitions that have moved.
        self.batch = []
        while len(self.batch) < BATCH_SIZE:
            if (message := self.consumer.poll(0 if self.batch else PAUSE_SECONDS)) is None:
                break
            if error := message.error():
                self.on_error(error)
                break
            self.batch.append(message)
        return self.batch

    def on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        super().on_revoke(consumer, partitions)
        revoked = {each.partition for each in partitions}
        self.batch = [message for message in self.batch if message.partition() not in revoked]


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    BatchingConsumer(Settings.from_environment(), stopping).run()
