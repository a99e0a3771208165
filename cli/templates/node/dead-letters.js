// JetStream has no dead-letter queue, so the consumer publishes failed messages itself.

import { headers } from "@nats-io/transport-node";

import { connection, jetstream, manager } from "./broker.js";
import { persist } from "./persist.js";
import { settings } from "./settings.js";

/**
 * Resolves once the destination, if there is one, has stored the message.
 * @param {{ seq: number, time: Date, data: Uint8Array }} message As the source stream has it
 * @param {import("@nats-io/transport-node").MsgHdrs | undefined} originalHeaders
 * @param {AbortSignal} stopping
 */
export async function storeDeadLetter({ seq, time, data }, originalHeaders, stopping) {
  const subject = settings.deadLetter;
  if (!subject) return;
  const kept = headers();
  for (const [name, values] of originalHeaders ?? []) {
    // Nats-Expected-* was meant for the first publish, and would get this one refused.
    if (!name.startsWith("Nats-")) values.forEach((value) => kept.append(name, value));
  }
  // The id lets the server drop a second copy. A stream that is made again repeats sequences, but not times.
  const msgID = `${settings.source}/${settings.group}/${seq}/${time.getTime()}`;
  await persist(() => jetstream.publish(subject, data, { headers: kept, msgID }), stopping);
}

/**
 * Dead-letters each message whose last delivery is lost, as in a crash.
 * @param {AbortSignal} stopping
 */
export function rescueStrandedMessages(stopping) {
  if (!settings.deadLetter) return;
  connection.subscribe(`$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.${settings.source}.${settings.group}`, {
    queue: settings.group,
    callback: (error, advisory) => {
      if (error) console.warn(error);
      else rescue(advisory, stopping).catch(console.warn);
    },
  });
}

/**
 * @param {import("@nats-io/transport-node").Msg} advisory
 * @param {AbortSignal} stopping
 */
async function rescue(advisory, stopping) {
  const { stream_seq: seq } = /** @type {{ stream_seq: number }} */ (advisory.json());
  const stored = await persist(() => manager.streams.getMessage(settings.source, { seq }), stopping);
  if (stored) await storeDeadLetter(stored, stored.header, stopping);
}
