"""A JetStream pull consumer: fetch one message, handle it, acknowledge it."""

import asyncio
import json
import logging
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.api import AckPolicy, ConsumerConfig

import handler
from handler import Result
from settings import Settings

PAUSE_SECONDS = 0.5
FETCH_SECONDS = 1

log = logging.getLogger(__name__)


class NatsConsumer:
    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self.settings = settings
        self.stopping = stopping
        self.io_timeout = settings.io_timeout_ms / 1000
        self.client = Client()
        self.jetstream = self.client.jetstream(timeout=self.io_timeout)

    def run(self) -> None:
        asyncio.run(self.serve())

    async def serve(self) -> None:
        await self.client.connect(
            self.settings.servers.split(","),
            user=self.settings.username,
            password=self.settings.password,
            error_cb=self.on_error,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=max(1, round(self.io_timeout)),
        )
        source, group = self.settings.source, self.settings.group
        if self.settings.dead_letter:
            advisories = f"$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{source}.{group}"
            await self.client.subscribe(advisories, queue=group, cb=self.on_stranded)
        await self.create_durable()
        await self.consume()
        await self.client.close()

    async def create_durable(self) -> None:
        config = ConsumerConfig(
            durable_name=self.settings.group,
            ack_policy=AckPolicy.EXPLICIT,
            ack_wait=self.settings.ack_wait_ms / 1000,
            max_deliver=self.settings.attempts,
            # With more, later messages overtake one that failed.
            max_ack_pending=1 if self.settings.ordered else 1000,
        )
        await self.persist(lambda: self.jetstream.add_consumer(self.settings.source, config))

    def running(self) -> bool:
        # The client closes itself when the server revokes its login.
        return not self.stopping.is_set() and not self.client.is_closed

    async def consume(self) -> None:
        subscription = await self.jetstream.pull_subscribe_bind(self.settings.group, self.settings.source)
        while self.running():
            try:
                for message in await subscription.fetch(1, timeout=FETCH_SECONDS):
                    await self.handle(message)
            except TimeoutError:
                continue
            except NatsError as error:
                log.warning("%r", error)
                await asyncio.sleep(PAUSE_SECONDS)
                # It may have been deleted, or have expired.
                await self.create_durable()

    async def handle(self, message: Msg) -> None:
        delivery = message.metadata.num_delivered
        heartbeat = asyncio.create_task(self.keep_in_progress(message))
        try:
            result = await asyncio.to_thread(
                handler.call, self.settings.handler_url, message.data, message.headers or {}
            )
            if result is Result.OK:
                await self.settle(message, Msg.Ack.Ack)
            elif result is Result.PERMANENT or delivery >= self.settings.attempts:
                letter_id = self.letter_id(message.metadata.sequence.stream, message.metadata.timestamp)
                if await self.store_dead_letter(letter_id, message.data, message.headers):
                    await self.settle(message, Msg.Ack.Term)
            elif self.settings.backoff.first_ms:
                await message.nak(delay=self.settings.backoff.seconds_after(delivery))
        finally:
            heartbeat.cancel()

    async def keep_in_progress(self, message: Msg) -> None:
        while True:
            await asyncio.sleep(self.settings.ack_wait_ms / 1000 / 3)
            with suppress(NatsError):
                await message.in_progress()

    async def settle(self, message: Msg, kind: bytes) -> None:
        async def send() -> None:
            # Nobody answers for a durable that is gone, however often it is asked.
            with suppress(NoRespondersError):
                # As a request, since Msg.ack() and Msg.term() do not notice when they are lost.
                await self.client.request(message.reply, kind, timeout=self.io_timeout)

        await self.persist(send)

    def letter_id(self, sequence: int, stored_at: datetime | None) -> str:
        # The id lets the server drop a second copy. A stream that is made again repeats sequences, but not times.
        return f"{self.settings.source}/{self.settings.group}/{sequence}/{stored_at:%FT%T.%f}"

    async def store_dead_letter(self, letter_id: str, body: bytes, headers: Mapping[str, str] | None) -> bool:
        """Says whether the message may be settled."""
        subject = self.settings.dead_letter
        if not subject:
            return True
        # Nats-Expected-* was meant for the first publish, and would get this one refused.
        kept = {name: value for name, value in (headers or {}).items() if not name.startswith("Nats-")}
        kept["Nats-Msg-Id"] = letter_id
        return await self.persist(lambda: self.jetstream.publish(subject, body, headers=kept))

    async def on_stranded(self, advisory: Msg) -> None:
        """Dead-letters a message whose last delivery was lost, as in a crash."""
        sequence = json.loads(advisory.data)["stream_seq"]

        async def rescue() -> None:
            stored = await self.jetstream.get_msg(self.settings.source, sequence)
            await self.store_dead_letter(self.letter_id(sequence, stored.time), stored.data or b"", stored.headers)

        await self.persist(rescue)

    async def persist(self, request: Callable[[], Awaitable[object]]) -> bool:
        """Repeats a request until the server confirms it (true) or the consumer stops (false)."""
        while True:
            try:
                await request()
                return True
            except (NatsError, TimeoutError) as error:
                log.warning("%r", error)
            if not self.running():
                return False
            await asyncio.sleep(PAUSE_SECONDS)

    async def on_error(self, error: Exception) -> None:
        log.warning("%r", error)
        # The client would otherwise try a rejected password for ever.
        if "authorization violation" in str(error).lower():
            raise SystemExit("The server rejected the login.")
