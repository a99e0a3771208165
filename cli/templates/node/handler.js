// The business logic: one HTTP request for each attempt at a message.

import { request } from "node:http";

import { settings } from "./settings.js";

/** @typedef {"ok" | "retryable" | "permanent"} Result */

const FORWARDED_HEADERS = ["ackid-id", "tenant-id", "user-id", "traceparent"];
const TIMEOUT_MS = 65_000;

/**
 * @param {Uint8Array | null} body
 * @param {(name: string) => string | undefined} header Looks up one of the message's headers
 * @returns {Promise<Result>}
 */
export function callHandler(body, header) {
  const headers = Object.fromEntries(
    FORWARDED_HEADERS.map((name) => [name, header(name)]).filter(([, value]) => value),
  );
  return new Promise((resolve) => {
    // Without an agent, each call has a connection of its own.
    request(settings.handlerUrl, { method: "POST", headers, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) })
      .on("response", (response) => resolve(resultOf(response.resume().statusCode ?? 500)))
      .on("error", () => resolve("retryable"))
      .end(body);
  });
}

/**
 * @param {number} status
 * @returns {Result}
 */
function resultOf(status) {
  if (status >= 200 && status < 300) return "ok";
  return status >= 400 && status < 500 ? "permanent" : "retryable";
}
