package consumer;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The topic for messages that cannot be handled. */
final class DeadLetters implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(DeadLetters.class);

  private final String topic;
  private final Producer<byte[], byte[]> producer;

  DeadLetters(Settings settings, String topic) {
    this.topic = topic;
    producer = new KafkaProducer<>(ClientProperties.producer(settings));
  }

  /** Writes a copy of the message, and says whether the broker confirmed it. */
  boolean store(ConsumerRecord<byte[], byte[]> message) throws InterruptedException {
    ProducerRecord<byte[], byte[]> letter =
        new ProducerRecord<>(topic, null, message.key(), message.value(), message.headers());
    try {
      producer.send(letter).get();
      return true;
    } catch (ExecutionException | KafkaException error) {
      if (error.getCause() instanceof AuthenticationException rejected) {
        throw rejected;
      }
      log.warn("The dead letter was not stored: {}", error.getMessage());
      return false;
    }
  }

  @Override
  public void close() {
    producer.close(Duration.ZERO);
  }
}
