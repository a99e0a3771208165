package consumer;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;

/** Ways to give an order exactly one payment. */
enum Style {
  /** One transaction marks the inbox, pays, and writes the ledger in a JDBC batch. */
  INBOX {
    @Override
    void pay(Connection connection, UUID order) throws SQLException {
      connection.setAutoCommit(false);
      if (execute(connection, "INSERT INTO inbox VALUES (?) ON CONFLICT DO NOTHING", order) == 1) {
        execute(connection, "INSERT INTO payments VALUES (?)", order);
        try (var entries = connection.prepareStatement("INSERT INTO ledger VALUES (?, ?)")) {
          for (String account : List.of("cash", "sales")) {
            entries.setObject(1, order);
            entries.setString(2, account);
            entries.addBatch();
          }
          entries.executeBatch();
        }
      }
      connection.commit();
    }
  },

  /** A stored function marks the inbox and pays, in autocommit mode. */
  FUNCTION {
    @Override
    void pay(Connection connection, UUID order) throws SQLException {
      execute(connection, "SELECT pay(?)", order);
    }
  };

  abstract void pay(Connection connection, UUID order) throws SQLException;

  private static int execute(Connection connection, String sql, UUID order) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setObject(1, order);
      statement.execute();
      return statement.getUpdateCount();
    }
  }
}
