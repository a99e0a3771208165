package consumer;

import consumer.Handler.Result;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A blocking Kafka consumer: poll one message, finish it, commit it. */
final class PollLoop implements ConsumerRebalanceListener, AutoCloseable {
  private static final Duration PAUSE = Duration.ofMillis(500);
  private static final Logger log = LoggerFactory.getLogger(PollLoop.class);

  private final Settings settings;
  private final CountDownLatch stopping;
  private final Duration ioTimeout;
  private final Handler handler;
  private final Consumer<byte[], byte[]> consumer;
  private final Optional<DeadLetters> deadLetters;
  private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();

  PollLoop(Settings settings, CountDownLatch stopping) {
    this.settings = settings;
    this.stopping = stopping;
    ioTimeout = Duration.ofMillis(settings.ioTimeoutMs());
    handler = new Handler(settings.handlerUrl());
    deadLetters = settings.deadLetter().map(topic -> new DeadLetters(settings, topic));
    Map<String, Object> properties = ClientProperties.consumer(settings);
    // By default the client commits whatever was polled, finished or not.
    properties.put("enable.auto.commit", false);
    // With one message per poll, the poll interval only has to cover that message's attempts.
    properties.put("max.poll.records", 1);
    // By default the client also returns the messages of aborted transactions.
    properties.put("isolation.level", "read_committed");
    // The default takes five minutes to notice a new partition.
    properties.put("metadata.max.age.ms", 5000);
    consumer = new KafkaConsumer<>(properties);
  }

  void run() throws InterruptedException {
    consumer.subscribe(List.of(settings.source()), this);
    while (stopping.getCount() > 0) {
      try {
        step();
      } catch (AuthenticationException rejected) {
        // Trying again cannot help, and may lock the account.
        throw rejected;
      } catch (KafkaException error) {
        log.warn("Going on after {}", error.toString());
        pause(PAUSE.toMillis());
      }
    }
    commit();
  }

  private void step() throws InterruptedException {
    for (ConsumerRecord<byte[], byte[]> message : consumer.poll(PAUSE)) {
      TopicPartition partition = new TopicPartition(message.topic(), message.partition());
      if (resolve(message)) {
        uncommitted.put(partition, new OffsetAndMetadata(message.offset() + 1));
      } else {
        consumer.seek(partition, message.offset());
        pause(PAUSE.toMillis());
      }
    }
    commit();
  }

  /** Handles a message, and says whether it may be committed. */
  private boolean resolve(ConsumerRecord<byte[], byte[]> message) throws InterruptedException {
    Result result = handler.call(message.value(), message.headers());
    for (int failed = 1; result == Result.RETRYABLE && failed < settings.attempts(); failed++) {
      if (!pause(settings.backoff().millisAfter(failed))) {
        return false;
      }
      result = handler.call(message.value(), message.headers());
    }
    if (result == Result.OK) {
      return true;
    }
    if (deadLetters.isEmpty()) {
      return result == Result.PERMANENT || !settings.strict();
    }
    while (!deadLetters.get().store(message)) {
      if (!pause(PAUSE.toMillis())) {
        return false;
      }
    }
    return true;
  }

  /** Commits what is finished. If that fails it stays, for the next time. */
  private void commit() {
    if (!uncommitted.isEmpty()) {
      consumer.commitSync(uncommitted, ioTimeout);
      uncommitted.clear();
    }
  }

  /** Waits, and says whether to go on: false once the consumer is told to stop. */
  private boolean pause(long millis) throws InterruptedException {
    return !stopping.await(millis, TimeUnit.MILLISECONDS);
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    log.info("Assigned {}", partitions);
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    // The next owner may get further, and a late commit would set it back.
    uncommitted.keySet().removeAll(partitions);
  }

  @Override
  public void close() {
    deadLetters.ifPresent(DeadLetters::close);
    consumer.close(CloseOptions.timeout(ioTimeout));
  }
}
