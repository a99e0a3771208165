package consumer;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Locale;
import java.util.UUID;
import org.apache.kafka.common.header.Headers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes the place of the template's HTTP handler: an attempt is a write to PostgreSQL. */
final class Handler {
  enum Result {
    OK,
    RETRYABLE,
    PERMANENT
  }

  private static final Logger log = LoggerFactory.getLogger(Handler.class);

  private final Style style = Style.valueOf(System.getenv("STYLE").toUpperCase(Locale.ROOT));
  private final HikariDataSource pool = new HikariDataSource();

  Handler(String unusedUrl) {
    pool.setJdbcUrl(System.getenv("DATABASE_URL"));
    pool.setUsername(System.getenv("DATABASE_USER"));
    pool.setPassword(System.getenv("DATABASE_PASSWORD"));
    pool.setMaximumPoolSize(2);
    // The default of 30 s would outlast the poll interval.
    pool.setConnectionTimeout(3000);
    migrate();
  }

  private void migrate() {
    try (InputStream script = Handler.class.getResourceAsStream("/migration.sql");
        Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      connection.setAutoCommit(false);
      statement.execute(new String(script.readAllBytes(), StandardCharsets.UTF_8));
      connection.commit();
    } catch (IOException | SQLException error) {
      throw new IllegalStateException("The migration failed", error);
    }
  }

  Result call(byte[] value, Headers headers) {
    UUID order;
    try {
      order = UUID.fromString(new String(value, StandardCharsets.UTF_8).split(" ", 2)[0]);
    } catch (IllegalArgumentException malformed) {
      return Result.PERMANENT;
    }
    // The pool rolls back what is left uncommitted.
    try (Connection connection = pool.getConnection()) {
      style.pay(connection, order);
      return Result.OK;
    } catch (SQLException error) {
      log.warn("{}", error.toString());
      boolean permanent = error.getSQLState() != null && error.getSQLState().matches("2[23]...");
      return permanent ? Result.PERMANENT : Result.RETRYABLE;
    }
  }
}
