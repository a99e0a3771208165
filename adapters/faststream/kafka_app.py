"""A Kafka subscriber that FastStream commits for when it returns, and seeks back for when it raises."""

import asyncio
import threading

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from faststream import AckPolicy, FastStream
from faststream.exceptions import NackMessage
from faststream.kafka import KafkaBroker, KafkaMessage
from faststream.security import SASLScram256

import handler
from handler import Result
from settings import Settings


class Tenure(ConsumerRebalanceListener):
    """aiokafka rebalances while a handler runs, so the retry loop has to be told."""

    def __init__(self) -> None:
        self.over = threading.Event()

    def end(self) -> None:
        self.over.set()

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        self.end()

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self.over = threading.Event()


def create_app(settings: Settings) -> FastStream:
    login = SASLScram256(settings.username, settings.password or "", use_ssl=False) if settings.username else None
    broker = KafkaBroker(
        settings.servers.split(","),
        security=login,
        request_timeout_ms=settings.io_timeout_ms,
        # Several loops each redial at this pace, and at the default of 100 ms they storm a broker that is down.
        retry_backoff_ms=500,
        allow_auto_create_topics=False,
        # The default takes the leader's word alone for a dead letter.
        acks="all",
        consumer_only=not settings.dead_letter,
    )
    tenure = Tenure()

    @broker.subscriber(
        settings.source,
        group_id=settings.group,
        ack_policy=AckPolicy.NACK_ON_ERROR,
        listener=tenure,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=settings.session_timeout_ms,
        heartbeat_interval_ms=settings.session_timeout_ms // 6,
        max_poll_interval_ms=settings.max_poll_interval_ms,
        # The default decoder parses JSON, and the handler wants the bytes.
        decoder=lambda message: message.body,
    )
    async def handle(message: KafkaMessage) -> None:
        body, headers = message.body, message.headers
        result = await asyncio.to_thread(handler.call_with_retries, settings, tenure.over, body, headers)
        if result is None:
            raise NackMessage
        if result is Result.OK:
            return
        if settings.dead_letter:
            record = message.raw_message
            assert isinstance(record, ConsumerRecord), "only batch subscribers get tuples"
            await broker.publish(record.value, settings.dead_letter, key=record.key, headers=headers)
        elif result is Result.RETRYABLE and settings.strict:
            raise NackMessage

    return FastStream(broker, on_shutdown=[tenure.end])
