package consumer;

import java.util.List;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Runs a listener container until SIGTERM. Without an application context, it starts faster. */
final class Main {
  private Main() {}

  public static void main(String[] arguments) throws InterruptedException {
    Settings settings = Settings.fromEnvironment();
    MessageListenerContainer container =
        List.of(arguments).contains("--defaults")
            ? Containers.withDefaults(settings)
            : Containers.configured(settings);
    container.setupMessageListener(listener(settings));
    Runtime.getRuntime().addShutdownHook(new Thread(container::stop));
    container.start();
    // Like an application, the process outlives a container that has stopped.
    Thread.currentThread().join();
  }

  private static MessageListener<byte[], byte[]> listener(Settings settings) {
    if (BulkHandler.URL.isPresent()) {
      BulkHandler bulk = BulkHandler.start(BulkHandler.URL.get());
      return message -> Failure.throwUnlessOk(bulk.call(message.value()));
    }
    Handler handler = new Handler(settings.handlerUrl());
    return message -> Failure.throwUnlessOk(handler.call(message.value(), message.headers()));
  }
}
