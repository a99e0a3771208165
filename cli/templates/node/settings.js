// The consumer's settings, read from Ackid's variables.

const env = process.env;

/** @param {string} name */
function required(name) {
  const value = env[name];
  if (!value) throw new Error(`${name} is not set. Start this with: ackid run --subject subject.toml`);
  return value;
}

export const settings = Object.freeze({
  servers: required("ACKID_SERVERS").split(","),
  username: env.ACKID_USERNAME,
  password: env.ACKID_PASSWORD,
  source: required("ACKID_SOURCE"),
  group: required("ACKID_GROUP"),
  deadLetter: env.ACKID_DEAD_LETTER,
  handlerUrl: required("ACKID_HANDLER_URL"),
  attempts: Number(required("ACKID_ATTEMPTS")),
  backoffMs: Number(env.ACKID_BACKOFF_MS ?? 0),
  backoffFactor: Number(env.ACKID_BACKOFF_FACTOR ?? 1),
  backoffMaxMs: Number(env.ACKID_BACKOFF_MAX_MS ?? Infinity),
  jitter: Number(env.ACKID_JITTER ?? 0),
  concurrency: Number(env.ACKID_CONCURRENCY ?? 1),
  ioTimeoutMs: Number(required("ACKID_IO_TIMEOUT_MS")),
  // NATS only
  ackWaitMs: Number(env.ACKID_ACK_WAIT_MS ?? 30_000),
  ordered: env.ACKID_ORDERED === "true",
  // Kafka only
  strict: env.ACKID_MODE !== "loose",
  sessionTimeoutMs: Number(env.ACKID_SESSION_TIMEOUT_MS ?? 30_000),
  maxPollIntervalMs: Number(env.ACKID_MAX_POLL_INTERVAL_MS ?? 60_000),
});

/**
 * The gap between a failed attempt and the next one.
 * @param {number} attempt Counted from 1
 */
export function backoffMsAfter(attempt) {
  const nominal = Math.min(settings.backoffMs * settings.backoffFactor ** (attempt - 1), settings.backoffMaxMs);
  return Math.ceil(nominal * (1 + settings.jitter * (2 * Math.random() - 1)));
}
