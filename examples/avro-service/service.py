"""Opens an account for each sign-up. Sign-ups are Avro, and their schema comes from a schema registry."""

import json
import logging
import os
import signal
import threading
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from uuid import UUID

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError

TOPIC = "signups"
GROUP = "accounts"
DEAD_LETTERS = "signups.failed"
ATTEMPTS = 3
BACKOFF_SECONDS = 0.5

log = logging.getLogger(GROUP)


@dataclass(frozen=True)
class Signup:
    id: UUID
    email: str
    seats: int


def decode(deserializer: AvroDeserializer, message: Message) -> Signup | None:
    """Returns None for a malformed message. Raises if the registry fails, since the message is not to blame."""
    try:
        fields: Any = deserializer(message.value(), SerializationContext(TOPIC, MessageField.VALUE))
        return Signup(**fields)
    except (SerializationError, EOFError, TypeError, ValueError) as error:
        log.warning("offset %s is not a sign-up: %s", message.offset(), error)
    except SchemaRegistryError as error:
        if error.http_status_code != HTTPStatus.NOT_FOUND:
            raise
        log.warning("offset %s names no known schema", message.offset())
    return None


def open_account(api: str, signup: Signup) -> bool:
    """Returns False if the API rejects the sign-up or keeps failing."""
    request = urllib.request.Request(
        f"{api}/v1/accounts/{signup.id}",
        json.dumps({"email": signup.email, "seats": signup.seats}).encode(),
        {"Content-Type": "application/json"},
        method="PUT",
    )
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(BACKOFF_SECONDS)
        try:
            with urllib.request.urlopen(request, timeout=60):
                return True
        except OSError as error:
            log.warning("sign-up %s: %s", signup.id, error)
            if is_rejection(error):
                break
    return False


def is_rejection(error: OSError) -> bool:
    return (
        isinstance(error, urllib.error.HTTPError)
        and error.code < HTTPStatus.INTERNAL_SERVER_ERROR
        and error.code != HTTPStatus.TOO_MANY_REQUESTS
    )


def dead_letter(producer: Producer, message: Message) -> None:
    """Returns only once the broker has stored the message."""
    results: list[KafkaError | None] = []
    producer.produce(
        DEAD_LETTERS,
        message.value(),
        message.key(),
        headers=message.headers(),
        on_delivery=lambda error, _: results.append(error),
    )
    producer.flush()
    if results != [None]:
        raise KafkaException(*results)


def connection() -> dict[str, Any]:
    settings = {"bootstrap.servers": os.environ["KAFKA_BROKERS"]}
    if user := os.environ.get("KAFKA_USER"):
        settings |= {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": user,
            "sasl.password": os.environ["KAFKA_PASSWORD"],
        }
    return settings


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    api = os.environ["ACCOUNTS_API"]
    deserializer = AvroDeserializer(SchemaRegistryClient({"url": os.environ["SCHEMA_REGISTRY_URL"]}))
    producer = Producer(connection())
    consumer = Consumer(
        connection() | {"group.id": GROUP, "auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    )
    consumer.subscribe([TOPIC])
    try:
        while not stopping.is_set():
            message = consumer.poll(0.5)
            if message is None:
                continue
            if error := message.error():
                log.warning("polling: %s", error)
                continue
            signup = decode(deserializer, message)
            if signup is None or not open_account(api, signup):
                dead_letter(producer, message)
            consumer.store_offsets(message)
    finally:
        consumer.close()


if __name__ == "__main__":
    main()
