// Runs eachMessage under KafkaJS's own commits, reconnects and restarts.

import kafkajs from "kafkajs";

import { registerCodecs } from "./codecs.js";
import { handleDelivery, HEARTBEAT_MS } from "./delivery.js";
import { settings } from "./settings.js";

const { username, password = "" } = settings;
const retry = { maxRetryTime: 2000 };
const kafka = new kafkajs.Kafka({
  brokers: settings.servers,
  sasl: username ? { mechanism: "scram-sha-256", username, password } : undefined,
  connectionTimeout: settings.ioTimeoutMs,
  requestTimeout: settings.ioTimeoutMs,
  retry,
});
const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
const consumer = kafka.consumer({
  groupId: settings.group,
  sessionTimeout: settings.sessionTimeoutMs,
  rebalanceTimeout: settings.maxPollIntervalMs,
  heartbeatInterval: HEARTBEAT_MS,
  // No heartbeat is sent while a fetch waits, and by default it waits for 5 s.
  maxWaitTimeInMs: 500,
  retry,
});

const stopping = new AbortController();
process.once("SIGTERM", async () => {
  stopping.abort();
  await consumer.disconnect();
  await producer.disconnect();
  process.exit(0);
});
consumer.on(consumer.events.CRASH, ({ payload }) => {
  if (!payload.restart) process.exit(1);
});

registerCodecs();
if (settings.deadLetter) await producer.connect();
await consumer.connect();
await consumer.subscribe({ topics: [settings.source], fromBeginning: true });
await consumer.run({
  partitionsConsumedConcurrently: settings.concurrency,
  eachMessage: (delivery) => handleDelivery(delivery, producer, stopping.signal),
});
