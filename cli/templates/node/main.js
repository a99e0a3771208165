// Handles one message at a time, until SIGTERM or a rejected login.

import { setTimeout as sleep } from "node:timers/promises";

import { connection, openDurable } from "./broker.js";
import { rescueStrandedMessages } from "./dead-letters.js";
import { handleDelivery } from "./delivery.js";
import { persist } from "./persist.js";
import { settings } from "./settings.js";

// The client drops a pull that outlasts this, with whatever is on its way. A shutdown waits for it.
const PULL_MS = Math.min(Math.max(settings.ioTimeoutMs, 1000), 5000);
const PAUSE_MS = 500;
const GRACE_MS = 30_000;

const stopping = new AbortController();
process.once("SIGTERM", () => {
  stopping.abort();
  // Pulling and draining both wait for as long as the server is away.
  setTimeout(() => process.exit(1), GRACE_MS).unref();
});
connection.closed().then((error) => {
  if (error) throw error;
});

rescueStrandedMessages(stopping.signal);
const durable = await persist(openDurable, stopping.signal);
while (!stopping.signal.aborted) {
  try {
    // One at a time, because AckWait also runs for a message that waits in a buffer.
    const message = await durable.next({ expires: PULL_MS });
    if (message) await handleDelivery(message, stopping.signal);
  } catch (error) {
    console.warn(`The pull failed: ${error}`);
    await sleep(PAUSE_MS);
    // The durable may have been deleted, or have expired.
    await openDurable().catch(console.warn);
  }
}
// Draining sends the last ack, which may still be in the client's buffer.
await connection.drain();
