package shipping;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.scheduling.annotation.EnableScheduling;

/** Orders a shipping label for each order. Retry topics need the scheduler. */
@SpringBootApplication
@EnableScheduling
public class ShippingApplication {
  /** Runs until the process is told to stop. */
  public static void main(String[] arguments) {
    SpringApplication.run(ShippingApplication.class, arguments);
  }
}
