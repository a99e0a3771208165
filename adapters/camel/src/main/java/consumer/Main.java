package consumer;

import org.apache.camel.CamelContext;
import org.apache.camel.impl.DefaultCamelContext;

/** Runs the route until SIGTERM. */
final class Main {
  private Main() {}

  public static void main(String[] arguments) throws Exception {
    CamelContext context = new DefaultCamelContext();
    context.addRoutes(new ConsumerRoute(Settings.fromEnvironment()));
    Runtime.getRuntime().addShutdownHook(new Thread(context::stop));
    context.start();
    // Like an application, the process outlives a consumer that has stopped.
    Thread.currentThread().join();
  }
}
