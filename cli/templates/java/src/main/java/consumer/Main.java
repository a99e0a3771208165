package consumer;

import java.util.concurrent.CountDownLatch;

/** Runs the consumer until SIGTERM or a rejected login. */
final class Main {
  private Main() {}

  public static void main(String[] arguments) throws InterruptedException {
    CountDownLatch stopping = new CountDownLatch(1);
    Thread main = Thread.currentThread();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> drain(stopping, main)));
    try (PollLoop loop = new PollLoop(Settings.fromEnvironment(), stopping)) {
      loop.run();
    }
  }

  /** The JVM halts as soon as its hooks return, so this one waits for the last commit. */
  private static void drain(CountDownLatch stopping, Thread main) {
    stopping.countDown();
    try {
      main.join();
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
