// What becomes of one delivery: an ack, a dead letter or another attempt.

import { storeDeadLetter } from "./dead-letters.js";
import { callHandler } from "./handler.js";
import { backoffMsAfter, settings } from "./settings.js";

/**
 * Never rejects: the server delivers again whatever is left unsettled.
 * @param {import("@nats-io/jetstream").JsMsg} message
 * @param {AbortSignal} stopping
 */
export async function handleDelivery(message, stopping) {
  const attempt = message.info.deliveryCount;
  const keepAlive = setInterval(() => extendAckWait(message), settings.ackWaitMs / 3);
  try {
    const result = await callHandler(message.data, (name) => message.headers?.get(name));
    if (result === "ok") {
      message.ack();
    } else if (result === "permanent" || attempt >= settings.attempts) {
      await storeDeadLetter(message, message.headers, stopping);
      message.term();
    } else if (settings.backoffMs > 0) {
      message.nak(backoffMsAfter(attempt));
    }
  } catch (error) {
    console.warn(`Message ${message.seq} is left unsettled: ${error}`);
  } finally {
    clearInterval(keepAlive);
  }
}

/** @param {import("@nats-io/jetstream").JsMsg} message */
function extendAckWait(message) {
  try {
    message.working();
  } catch (error) {
    console.warn(`Message ${message.seq} may be delivered again: ${error}`);
  }
}
