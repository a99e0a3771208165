"""Buys a shipping label for each paid order. An order that gets none is set aside for a person to look at."""

import http.client
import logging
import os
import signal
import threading
import time
import urllib.error
import urllib.request

from confluent_kafka import Consumer, Message, Producer

BROKERS = os.environ["KAFKA_BROKERS"]
CARRIER = os.environ["CARRIER_URL"]
ORDERS = "orders.paid"
FAILED_ORDERS = "shipping.failed"
ATTEMPTS = 3
PAUSE_SECONDS = 0.2

log = logging.getLogger("shipping")


def buy_label(order: Message) -> bool:
    """Says whether the carrier issued a label. A refusal is final, and anything else is tried again."""
    request = urllib.request.Request(f"{CARRIER}/v2/labels", order.value() or b"", {"Content-Type": "application/json"})
    for attempt in range(1, ATTEMPTS + 1):
        try:
            with urllib.request.urlopen(request, timeout=60):
                return True
        except (OSError, http.client.HTTPException) as error:
            log.warning("offset %s, attempt %d: %s", order.offset(), attempt, error)
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429:
                return False
        if attempt < ATTEMPTS:
            time.sleep(PAUSE_SECONDS)
    return False


def set_aside(producer: Producer, order: Message) -> None:
    producer.produce(FAILED_ORDERS, order.value(), order.key(), headers=order.headers())
    producer.poll(0)
    log.info("offset %s is set aside", order.offset())


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    producer = Producer({"bootstrap.servers": BROKERS})
    consumer = Consumer(
        {
            "bootstrap.servers": BROKERS,
            "group.id": "shipping",
            "auto.offset.reset": "earliest",
            # Only offsets that the loop below has stored are committed.
            "enable.auto.offset.store": False,
            "auto.commit.interval.ms": 1000,
            "session.timeout.ms": 10_000,
        }
    )
    consumer.subscribe([ORDERS])
    while not stopping.is_set():
        order = consumer.poll(0.2)
        if order is None:
            continue
        if order.error():
            log.warning("cannot read orders: %s", order.error())
            continue
        if not buy_label(order):
            set_aside(producer, order)
        consumer.store_offsets(order)
    consumer.close()
    producer.flush()


if __name__ == "__main__":
    main()
