"""Runs a FastStream application on the broker that Ackid names."""

import asyncio
import logging

from settings import Settings


def main() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s %(message)s")
    settings = Settings.from_environment()
    if settings.broker == "kafka":
        from kafka_app import create_app
    else:
        from nats_app import create_app
    asyncio.run(create_app(settings).run())


if __name__ == "__main__":
    main()
