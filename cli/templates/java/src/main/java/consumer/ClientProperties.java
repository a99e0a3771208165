package consumer;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The settings as kafka-clients properties: where to connect, how, and which group to join. */
final class ClientProperties {
  private ClientProperties() {}

  static Map<String, Object> consumer(Settings settings) {
    Map<String, Object> properties = connection(settings);
    properties.put("key.deserializer", ByteArrayDeserializer.class);
    properties.put("value.deserializer", ByteArrayDeserializer.class);
    properties.put("group.id", settings.group());
    properties.put("auto.offset.reset", "earliest");
    properties.put("max.poll.interval.ms", settings.maxPollIntervalMs());
    if (settings.groupProtocol().equals("consumer")) {
      // Under this protocol the broker sets the session timeout, and the client may not.
      properties.put("group.protocol", "consumer");
    } else {
      properties.put("session.timeout.ms", settings.sessionTimeoutMs());
      properties.put("heartbeat.interval.ms", settings.sessionTimeoutMs() / 6);
    }
    if (settings.groupProtocol().equals("cooperative")) {
      properties.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
    }
    return properties;
  }

  static Map<String, Object> producer(Settings settings) {
    Map<String, Object> properties = connection(settings);
    properties.put("key.serializer", ByteArraySerializer.class);
    properties.put("value.serializer", ByteArraySerializer.class);
    return properties;
  }

  private static Map<String, Object> connection(Settings settings) {
    Map<String, Object> properties = new HashMap<>();
    properties.put("bootstrap.servers", settings.servers());
    properties.put("request.timeout.ms", settings.ioTimeoutMs());
    properties.put("socket.connection.setup.timeout.ms", settings.ioTimeoutMs());
    if (settings.login().isPresent()) {
      properties.put("security.protocol", "SASL_PLAINTEXT");
      properties.put("sasl.mechanism", "SCRAM-SHA-256");
      properties.put("sasl.jaas.config", jaasConfig(settings.login().get()));
    }
    return properties;
  }

  private static String jaasConfig(Settings.Login login) {
    return "org.apache.kafka.common.security.scram.ScramLoginModule required"
        + " username=%s password=%s;".formatted(quoted(login.username()), quoted(login.password()));
  }

  private static String quoted(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }
}
