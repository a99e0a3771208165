package consumer;

import java.io.IOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** The business logic: one HTTP request for each attempt at a message. */
final class Handler {
  enum Result {
    OK,
    RETRYABLE,
    PERMANENT
  }

  private static final List<String> FORWARDED_HEADERS =
      List.of("ackid-id", "tenant-id", "user-id", "traceparent");
  private static final int TIMEOUT_MS = 65_000;

  private final URI url;

  Handler(String url) {
    this.url = URI.create(url);
  }

  Result call(byte[] value, Headers headers) {
    try {
      return switch (post(value == null ? new byte[0] : value, headers) / 100) {
        case 2 -> Result.OK;
        case 4 -> Result.PERMANENT;
        default -> Result.RETRYABLE;
      };
    } catch (IOException brokenConnection) {
      return Result.RETRYABLE;
    }
  }

  private int post(byte[] body, Headers headers) throws IOException {
    HttpURLConnection request = (HttpURLConnection) url.toURL().openConnection(Proxy.NO_PROXY);
    try {
      request.setRequestMethod("POST");
      request.setConnectTimeout(TIMEOUT_MS);
      request.setReadTimeout(TIMEOUT_MS);
      request.setDoOutput(true);
      // Unless it streams, HttpURLConnection silently sends a POST again after a reset.
      request.setFixedLengthStreamingMode(body.length);
      for (String name : FORWARDED_HEADERS) {
        Header header = headers.lastHeader(name);
        if (header != null && header.value() != null) {
          request.setRequestProperty(name, new String(header.value(), StandardCharsets.UTF_8));
        }
      }
      try (OutputStream out = request.getOutputStream()) {
        out.write(body);
      }
      return request.getResponseCode();
    } finally {
      request.disconnect();
    }
  }
}
