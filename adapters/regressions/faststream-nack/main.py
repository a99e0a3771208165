"""A FastStream subscriber that nacks a record whose attempts are used up, to get it again."""

import asyncio
import threading

from faststream import FastStream
from faststream.kafka import KafkaBroker
from faststream.kafka.annotations import KafkaMessage

import handler
from handler import Result
from settings import Settings

settings = Settings.from_environment()
stopping = threading.Event()
broker = KafkaBroker(settings.servers.split(","))
app = FastStream(broker)
app.on_shutdown(stopping.set)


@broker.subscriber(
    settings.source,
    group_id=settings.group,
    auto_commit=False,
    auto_offset_reset="earliest",
    session_timeout_ms=settings.session_timeout_ms,
    heartbeat_interval_ms=settings.session_timeout_ms // 6,
)
async def handle(message: KafkaMessage) -> None:
    result = await asyncio.to_thread(handler.call_with_retries, settings, stopping, message.body, message.headers)
    if result in (Result.OK, Result.PERMANENT):
        await message.ack()
    else:
        await message.nack()


if __name__ == "__main__":
    asyncio.run(app.run())
