// KafkaJS neither counts a message's attempts nor dead-letters it, so eachMessage does both.

import { setTimeout as sleep } from "node:timers/promises";

import { callHandler } from "./handler.js";
import { backoffMsAfter, settings } from "./settings.js";

/** @import { EachMessagePayload, KafkaMessage, Producer } from "kafkajs" */

export const HEARTBEAT_MS = settings.sessionTimeoutMs / 6;
const ATTEMPTS = Math.min(settings.attempts, 10);
const PAUSE_MS = 500;

/**
 * If this resolves KafkaJS commits the message, and if it rejects KafkaJS fetches it again.
 * @param {EachMessagePayload} delivery
 * @param {Producer} producer
 * @param {AbortSignal} stopping
 */
export async function handleDelivery(delivery, producer, stopping) {
  // KafkaJS sends no heartbeat while eachMessage runs. A failed one fails again where it is awaited.
  const keepAlive = setInterval(() => delivery.heartbeat().catch(() => {}), HEARTBEAT_MS);
  try {
    const result = await callUntilDecided(delivery, stopping);
    if (result === "ok") return;
    if (settings.deadLetter) {
      await storeDeadLetter(producer, settings.deadLetter, delivery.message, stopping);
    } else if (result === "retryable" && settings.strict) {
      throw new Error(`Offset ${delivery.message.offset} has used up its attempts`);
    }
  } finally {
    clearInterval(keepAlive);
  }
}

/**
 * @param {EachMessagePayload} delivery
 * @param {AbortSignal} stopping
 */
async function callUntilDecided({ message, heartbeat }, stopping) {
  for (let attempt = 1; ; attempt++) {
    const result = await callHandler(message.value, (name) => message.headers?.[name]?.toString());
    if (result !== "retryable" || attempt >= ATTEMPTS) return result;
    await sleep(backoffMsAfter(attempt), undefined, { signal: stopping });
    // Rejects during a rebalance, which leaves the message to the partition's next owner.
    await heartbeat();
  }
}

/**
 * Tries until it is stored, because a rejection would bring the message back for more calls.
 * @param {Producer} producer
 * @param {string} topic
 * @param {KafkaMessage} message
 * @param {AbortSignal} stopping
 */
async function storeDeadLetter(producer, topic, { key, value, headers }, stopping) {
  for (;;) {
    try {
      await producer.send({ topic, messages: [{ key, value, headers }], timeout: settings.ioTimeoutMs });
      return;
    } catch (error) {
      console.warn(`The dead letter was not stored: ${error}`);
      await sleep(PAUSE_MS, undefined, { signal: stopping });
    }
  }
}
