// A consumer on KafkaJS's default retries and restarts. Its argument names the package to load.

import { callHandler } from "./handler.js";
import { settings } from "./settings.js";

/** @type {typeof import("kafkajs-2.0.0")} */
const { Kafka } = (await import(process.argv[2])).default;

const consumer = new Kafka({ brokers: settings.servers }).consumer({ groupId: settings.group });
process.once("SIGTERM", () => consumer.disconnect());

await consumer.connect();
await consumer.subscribe({ topic: settings.source, fromBeginning: true });
await consumer.run({
  eachMessage: async ({ message }) => {
    const result = await callHandler(message.value, (name) => message.headers?.[name]?.toString());
    if (result === "retryable") throw new Error(`The call for offset ${message.offset} failed`);
  },
});
