"""A JetStream pull subscriber that settles through FastStream's messages."""

import asyncio

from faststream import AckPolicy, FastStream
from faststream.nats import ConsumerConfig, JStream, NatsBroker, NatsMessage, PullSub
from faststream.nats.security import NatsUserPassword

import handler
from handler import Result
from settings import Settings


def create_app(settings: Settings) -> FastStream:
    broker = NatsBroker(
        settings.servers.split(","),
        security=NatsUserPassword(settings.username, settings.password or "") if settings.username else None,
        ping_interval=max(1, round(settings.io_timeout_ms / 1000)),
    )

    @broker.subscriber(
        ">",
        stream=JStream(settings.source, declare=False),
        durable=settings.group,
        pull_sub=PullSub(),
        config=ConsumerConfig(
            ack_wait=settings.ack_wait_ms / 1000,
            max_deliver=settings.attempts,
            max_ack_pending=1 if settings.ordered else None,
        ),
        # Each of the other policies settles every message, and a failure without a back-off is to wait out AckWait.
        ack_policy=AckPolicy.MANUAL,
        # The default decoder parses JSON, and the handler wants the bytes.
        decoder=lambda message: message.body,
    )
    async def handle(message: NatsMessage) -> None:
        delivery = message.raw_message.metadata.num_delivered
        result = await asyncio.to_thread(handler.call, settings.handler_url, message.body, message.headers)
        if result is Result.OK:
            await message.ack()
        elif result is Result.PERMANENT or delivery >= settings.attempts:
            if settings.dead_letter:
                await store_dead_letter(settings.dead_letter, message)
            await message.reject()
        elif settings.backoff.first_ms:
            await message.nack(delay=settings.backoff.seconds_after(delivery))

    async def store_dead_letter(subject: str, message: NatsMessage) -> None:
        # Nats-Expected-* was meant for the first publish, and would get this one refused.
        headers = {name: value for name, value in message.headers.items() if not name.startswith("Nats-")}
        # broker.publish() waits for the server's confirmation only if it is given the stream's name.
        stream = await broker.connection.jetstream().find_stream_name_by_subject(subject)
        await broker.publish(message.body, subject, headers=headers, stream=stream)

    return FastStream(broker)
