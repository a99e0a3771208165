"""A blocking Kafka consumer: poll one message, finish it, commit it."""

import logging
import threading
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

import handler
from handler import Result
from settings import Settings

PAUSE_SECONDS = 0.5
LOGIN_ERRORS = (
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.UNSUPPORTED_SASL_MECHANISM,
)

log = logging.getLogger(__name__)


class KafkaConsumer:
    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self.settings = settings
        self.stopping = stopping
        self.login_rejected = False
        self.uncommitted: dict[int, TopicPartition] = {}
        self.consumer = Consumer(self.consumer_config())
        self.producer = Producer(self.client_config()) if settings.dead_letter else None

    def connection_config(self) -> dict[str, Any]:
        config: dict[str, Any] = {"bootstrap.servers": self.settings.servers, "error_cb": self.on_error}
        if self.settings.username:
            config |= {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.mechanism": "SCRAM-SHA-256",
                "sasl.username": self.settings.username,
                "sasl.password": self.settings.password,
            }
        return config

    def client_config(self) -> dict[str, Any]:
        return self.connection_config() | {
            "socket.timeout.ms": self.settings.io_timeout_ms,
            "socket.connection.setup.timeout.ms": self.settings.io_timeout_ms,
            # By default a client that has lost every broker dials about 20 times a second.
            "reconnect.backoff.ms": 250,
            "reconnect.backoff.max.ms": 2000,
        }

    def consumer_config(self) -> dict[str, Any]:
        return self.client_config() | {
            "group.id": self.settings.group,
            "auto.offset.reset": "earliest",
            # By default the client commits a message that was polled, finished or not.
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "max.poll.interval.ms": self.settings.max_poll_interval_ms,
            # The default takes five minutes to notice a new partition.
            "topic.metadata.refresh.interval.ms": 5000,
            # By default it fetches 64 MiB ahead, far more than one call at a time needs.
            "queued.max.messages.kbytes": 8192,
            **self.membership_config(),
        }

    def membership_config(self) -> dict[str, Any]:
        if self.settings.group_protocol == "consumer":
            # The broker sets this protocol's timeouts, and the client refuses to.
            return {"group.protocol": "consumer"}
        cooperative = self.settings.group_protocol == "cooperative"
        return {
            "partition.assignment.strategy": "cooperative-sticky" if cooperative else "range",
            "session.timeout.ms": self.settings.session_timeout_ms,
            "heartbeat.interval.ms": self.settings.session_timeout_ms // 6,
        }

    def run(self) -> None:
        self.consumer.subscribe([self.settings.source], on_revoke=self.on_revoke)
        while not self.stopping.is_set():
            self.step()
        if self.login_rejected:
            raise SystemExit("The broker rejected the login.")
        self.commit()
        self.consumer.close()

    def step(self) -> None:
        message = self.consumer.poll(PAUSE_SECONDS)
        if self.producer is not None:
            self.producer.poll(0)
        if message is not None:
            if error := message.error():
                self.on_error(error)
            elif self.resolve(message):
                self.mark_finished(message)
            else:
                self.rewind(message)
        self.commit()

    def resolve(self, message: Message) -> bool:
        """Handles a message, and says whether it may be committed."""
        headers = dict(message.headers() or [])
        result = handler.call_with_retries(self.settings, self.stopping, message.value() or b"", headers)
        if result is None:
            return False
        if result is Result.OK:
            return True
        if self.producer is not None and self.settings.dead_letter:
            return self.store_dead_letter(self.producer, self.settings.dead_letter, message)
        return result is Result.PERMANENT or not self.settings.strict

    def store_dead_letter(self, producer: Producer, topic: str, message: Message) -> bool:
        # flush() returns after a failure too: only the delivery report tells.
        reports: list[KafkaError | None] = []
        while not self.login_rejected:
            try:
                producer.produce(
                    topic,
                    message.value(),
                    message.key(),
                    headers=message.headers() or [],
                    on_delivery=lambda error, _: reports.append(error),
                )
            except KafkaException as refusal:
                reports.append(refusal.args[0])
            while producer.flush(PAUSE_SECONDS):
                if self.stopping.is_set():
                    return False
            if (error := reports.pop()) is None:
                return True
            log.warning("The dead letter was not stored: %s", error)
            if self.stopping.wait(PAUSE_SECONDS):
                break
        return False

    def mark_finished(self, message: Message) -> None:
        after = position(message, ahead=1)
        self.uncommitted[after.partition] = after

    def rewind(self, message: Message) -> None:
        if not self.stopping.wait(PAUSE_SECONDS):
            self.consumer.seek(position(message))

    def commit(self) -> None:
        """Commits what is finished. Whatever fails stays, for the next time."""
        if not self.uncommitted or self.login_rejected:
            return
        try:
            for answer in self.consumer.commit(offsets=list(self.uncommitted.values()), asynchronous=False):
                if answer.error is None:
                    del self.uncommitted[answer.partition]
        except KafkaException as error:
            log.warning("The commit failed: %s", error)

    def on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        # The next owner may get further, and a late commit would set it back.
        for revoked in partitions:
            self.uncommitted.pop(revoked.partition, None)

    def on_error(self, error: KafkaError) -> None:
        log.warning("%s", error)
        # librdkafka gives a connection lost during the handshake the code of a wrong password.
        if error.code() in LOGIN_ERRORS and "handshake failed: Local:" not in error.str():
            self.login_rejected = True
            self.stopping.set()


def position(message: Message, ahead: int = 0) -> TopicPartition:
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    assert topic is not None and partition is not None and offset is not None, "only error events lack these"
    return TopicPartition(topic, partition, offset + ahead)
