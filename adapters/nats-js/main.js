// Runs consume(), which pulls, watches heartbeats and resumes after a reconnect by itself.

import { connection, openDurable } from "./broker.js";
import { rescueStrandedMessages } from "./dead-letters.js";
import { handleDelivery } from "./delivery.js";
import { persist } from "./persist.js";
import { settings } from "./settings.js";

const SIGNS_OF_ABSENCE = ["consumer_deleted", "consumer_not_found", "no_responders"];

const stopping = new AbortController();
process.once("SIGTERM", () => stopping.abort());
connection.closed().then((error) => {
  if (error) throw error;
});

/** @param {import("@nats-io/jetstream").Consumer} durable */
async function work(durable) {
  // AckWait also runs for a message that waits in the buffer, so the buffer holds one.
  const messages = await durable.consume({ max_messages: 1, expires: settings.ioTimeoutMs });
  if (stopping.signal.aborted) messages.stop();
  stopping.signal.addEventListener("abort", () => messages.stop());
  restoreDurable(messages).catch(console.warn);
  for await (const message of messages) await handleDelivery(message, stopping.signal);
}

/**
 * The client waits for somebody else to make a missing durable again.
 * @param {import("@nats-io/jetstream").ConsumerMessages} messages
 */
async function restoreDurable(messages) {
  for await (const { type } of messages.status()) {
    if (SIGNS_OF_ABSENCE.includes(type)) await persist(openDurable, stopping.signal);
  }
}

rescueStrandedMessages(stopping.signal);
const durable = await persist(openDurable, stopping.signal);
await Promise.all(Array.from({ length: settings.concurrency }, () => work(durable)));
await connection.drain();
