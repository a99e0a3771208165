package consumer;

import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.event.ConsumerRetryAuthEvent;
import org.springframework.kafka.listener.ConsumerRecordRecoverer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.backoff.ExponentialBackOff;

/** The two subjects: a container set up for Ackid's policy, and one left as it comes. */
final class Containers {
  private static final int ANY_PARTITION = -1;

  private Containers() {}

  static MessageListenerContainer withDefaults(Settings settings) {
    return new KafkaMessageListenerContainer<>(
        new DefaultKafkaConsumerFactory<>(ClientProperties.consumer(settings)),
        new ContainerProperties(settings.source()));
  }

  static MessageListenerContainer configured(Settings settings) {
    Map<String, Object> client = ClientProperties.consumer(settings);
    client.put("isolation.level", "read_committed");
    client.put("metadata.max.age.ms", 5000);

    ContainerProperties properties = new ContainerProperties(settings.source());
    // A benchmark keeps the defaults, or it would measure only polls and commits.
    if (BulkHandler.URL.isEmpty()) {
      // All the calls for one poll have to fit into the poll interval.
      client.put("max.poll.records", 1);
      properties.setAckMode(ContainerProperties.AckMode.RECORD);
    }
    properties.setStopImmediate(true);
    properties.setAuthExceptionRetryInterval(Duration.ofSeconds(1));

    KafkaMessageListenerContainer<byte[], byte[]> container =
        new KafkaMessageListenerContainer<>(new DefaultKafkaConsumerFactory<>(client), properties);
    container.setCommonErrorHandler(errorHandler(settings, container));
    // The retry interval is meant for denied access, but applies to a rejected login too.
    container.setApplicationEventPublisher(
        event -> {
          if (event instanceof ConsumerRetryAuthEvent retry
              && retry.getReason() == ConsumerRetryAuthEvent.Reason.AUTHENTICATION) {
            exit(container);
          }
        });
    return container;
  }

  private static DefaultErrorHandler errorHandler(
      Settings settings, MessageListenerContainer container) {
    DefaultErrorHandler handler =
        new DefaultErrorHandler(recoverer(settings, container), backOff(settings));
    handler.addNotRetryableExceptions(Failure.Permanent.class);
    // Retry from memory, and not by fetching the record again.
    handler.setSeekAfterError(false);
    return handler;
  }

  private static ExponentialBackOff backOff(Settings settings) {
    Settings.Backoff wanted = settings.backoff();
    ExponentialBackOff backOff = new ExponentialBackOff(wanted.firstMs(), wanted.factor());
    backOff.setMaxInterval(wanted.maxMs());
    backOff.setJitter(Math.round(wanted.firstMs() * wanted.jitter()));
    backOff.setMaxAttempts(settings.attempts() - 1);
    return backOff;
  }

  /** What becomes of a record that failed for good. Null leaves Spring to log and commit it. */
  private static ConsumerRecordRecoverer recoverer(
      Settings settings, MessageListenerContainer container) {
    if (settings.deadLetter().isPresent()) {
      return new DeadLetterPublishingRecoverer(
          new KafkaTemplate<>(
              new DefaultKafkaProducerFactory<>(ClientProperties.producer(settings))),
          (message, error) -> new TopicPartition(settings.deadLetter().get(), ANY_PARTITION));
    }
    if (!settings.strict()) {
      return null;
    }
    return (message, error) -> {
      if (!(error.getCause() instanceof Failure.Permanent)) {
        exit(container);
        // A recoverer that returns has the record committed.
        throw new IllegalStateException("Stopping at a record that has no attempts left", error);
      }
    };
  }

  /** Exits on a thread of its own, since the shutdown hook waits for the consumer's. */
  private static void exit(MessageListenerContainer container) {
    container.stop(() -> new Thread(() -> System.exit(1)).start());
  }
}
