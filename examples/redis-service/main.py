"""Runs the template's NATS consumer until SIGTERM."""

import signal
import threading

from nats_consumer import NatsConsumer
from settings import Settings

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
NatsConsumer(Settings.from_environment(), stopping).run()
