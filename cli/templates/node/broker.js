// The connection to NATS, and the durable on it.

import { AckPolicy, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

import { settings } from "./settings.js";

export const connection = await connect({
  servers: settings.servers,
  user: settings.username,
  pass: settings.password,
  pingInterval: settings.ioTimeoutMs,
  // The default gives up after ten tries. A rejected login closes the connection either way.
  maxReconnectAttempts: -1,
  reconnectTimeWait: 1000,
});
export const manager = await jetstreamManager(connection, { timeout: settings.ioTimeoutMs, checkAPI: false });
export const jetstream = manager.jetstream();

export async function openDurable() {
  await manager.consumers.add(settings.source, {
    durable_name: settings.group,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(settings.ackWaitMs),
    max_deliver: settings.attempts,
    // With more, later messages overtake one that failed.
    max_ack_pending: settings.ordered ? 1 : 1000,
  });
  return jetstream.consumers.get(settings.source, settings.group);
}
