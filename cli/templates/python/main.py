"""Runs the consumer for the broker that Ackid names, until SIGTERM or a rejected login."""

import logging
import signal
import threading

from settings import Settings


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    settings = Settings.from_environment()
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    if settings.broker == "kafka":
        from kafka_consumer import KafkaConsumer

        KafkaConsumer(settings, stopping).run()
    else:
        from nats_consumer import NatsConsumer

        NatsConsumer(settings, stopping).run()


if __name__ == "__main__":
    main()
