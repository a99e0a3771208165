package consumer;

import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;

/** The consumer's settings, read from Ackid's variables. */
record Settings(
    String servers,
    Optional<Login> login,
    String source,
    String group,
    Optional<String> deadLetter,
    String handlerUrl,
    boolean strict,
    int attempts,
    Backoff backoff,
    int ioTimeoutMs,
    int sessionTimeoutMs,
    int maxPollIntervalMs,
    String groupProtocol) {

  private static final int MAX_ATTEMPTS = 10;

  record Login(String username, String password) {
    @Override
    public String toString() {
      return username;
    }
  }

  record Backoff(long firstMs, double factor, long maxMs, double jitter) {
    long millisAfter(int attempt) {
      double nominal = Math.min(firstMs * Math.pow(factor, attempt - 1), maxMs);
      return Math.round(nominal * (1 + jitter * ThreadLocalRandom.current().nextDouble(-1, 1)));
    }
  }

  static Settings fromEnvironment() {
    return new Settings(
        required("ACKID_SERVERS"),
        optional("ACKID_USERNAME").map(name -> new Login(name, required("ACKID_PASSWORD"))),
        required("ACKID_SOURCE"),
        required("ACKID_GROUP"),
        optional("ACKID_DEAD_LETTER"),
        required("ACKID_HANDLER_URL"),
        !required("ACKID_MODE").equals("loose"),
        Math.min(Integer.parseInt(required("ACKID_ATTEMPTS")), MAX_ATTEMPTS),
        new Backoff(
            optional("ACKID_BACKOFF_MS").map(Long::parseLong).orElse(0L),
            optional("ACKID_BACKOFF_FACTOR").map(Double::parseDouble).orElse(1.0),
            optional("ACKID_BACKOFF_MAX_MS").map(Long::parseLong).orElse(Long.MAX_VALUE),
            optional("ACKID_JITTER").map(Double::parseDouble).orElse(0.0)),
        Integer.parseInt(required("ACKID_IO_TIMEOUT_MS")),
        Integer.parseInt(required("ACKID_SESSION_TIMEOUT_MS")),
        Integer.parseInt(required("ACKID_MAX_POLL_INTERVAL_MS")),
        optional("ACKID_GROUP_PROTOCOL").orElse("eager"));
  }

  private static Optional<String> optional(String name) {
    return Optional.ofNullable(System.getenv(name));
  }

  private static String required(String name) {
    return optional(name).orElseThrow(() -> new IllegalStateException(name + " is not set"));
  }
}
