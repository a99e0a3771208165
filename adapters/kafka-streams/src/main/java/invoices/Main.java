package invoices;

import java.util.Locale;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

/** Writes an invoice for each order. */
final class Main {
  private static final String PREFIX = "STREAMS_";

  private Main() {}

  public static void main(String[] arguments) {
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream("orders", Consumed.with(Serdes.String(), Serdes.String()))
        .mapValues(order -> "{\"invoiceFor\": " + order + "}")
        .to("invoices");
    KafkaStreams streams = new KafkaStreams(builder.build(), configuration());
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  /** Each variable such as STREAMS_APPLICATION_ID sets a property, here application.id. */
  private static Properties configuration() {
    Properties properties = new Properties();
    properties.put("default.value.serde", Serdes.StringSerde.class);
    System.getenv()
        .forEach(
            (name, value) -> {
              if (name.startsWith(PREFIX)) {
                String key = name.substring(PREFIX.length()).replace('_', '.');
                properties.put(key.toLowerCase(Locale.ROOT), value);
              }
            });
    return properties;
  }
}
