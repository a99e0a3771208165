package consumer;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/** Plays the calls of a benchmark: does as each payload says, and reports ok calls in batches. */
final class BulkHandler {
  static final Optional<URI> URL =
      Optional.ofNullable(System.getenv("ACKID_BULK_URL")).map(URI::create);

  private static final int REPORT_PAUSE_MS = 20;

  private final Set<String> failed = new HashSet<>();
  private final StringBuilder lines = new StringBuilder();

  static BulkHandler start(URI url) {
    BulkHandler handler = new BulkHandler();
    Thread reporter = new Thread(() -> handler.report(url));
    reporter.setDaemon(true);
    reporter.start();
    return handler;
  }

  Handler.Result call(byte[] payload) {
    String head = new String(payload, 0, 54, StandardCharsets.ISO_8859_1);
    String id = head.substring(7, 23);
    LockSupport.parkNanos(Long.parseLong(head, 47, 54, 10) * 1000);
    if (payload[33] == 'p') {
      return Handler.Result.PERMANENT;
    }
    if (payload[33] == 'r' && failed.add(id)) {
      return Handler.Result.RETRYABLE;
    }
    Instant now = Instant.now();
    long micros = now.getEpochSecond() * 1_000_000 + now.getNano() / 1000;
    synchronized (lines) {
      lines.append(id).append(' ').append(micros).append('\n');
    }
    return Handler.Result.OK;
  }

  private void report(URI url) {
    HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    try {
      while (true) {
        HttpRequest.BodyPublisher body = HttpRequest.BodyPublishers.ofByteArray(takeLines());
        HttpRequest request = HttpRequest.newBuilder(url).POST(body).build();
        client.send(request, HttpResponse.BodyHandlers.discarding());
        Thread.sleep(REPORT_PAUSE_MS);
      }
    } catch (IOException | InterruptedException error) {
      throw new IllegalStateException("The calls could not be reported", error);
    }
  }

  private byte[] takeLines() {
    synchronized (lines) {
      byte[] taken = lines.toString().getBytes(StandardCharsets.ISO_8859_1);
      lines.setLength(0);
      return taken;
    }
  }
}
