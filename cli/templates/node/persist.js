import { setTimeout as sleep } from "node:timers/promises";

const PAUSE_MS = 500;

/**
 * Repeats a request until it succeeds. Rejects if the consumer stops first.
 * @template T
 * @param {() => Promise<T>} request
 * @param {AbortSignal} stopping
 * @returns {Promise<T>}
 */
export async function persist(request, stopping) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      console.warn(`Trying again after ${error}`);
      await sleep(PAUSE_MS, undefined, { signal: stopping });
    }
  }
}
