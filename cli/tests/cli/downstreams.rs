//! A database, an output or a store that cannot be used as the file describes it.

use std::net::TcpListener;

use crate::{Desk, RUN, assert_has};

const PAYMENTS: &str = "CREATE TABLE payments (order_id text);";

/// What the run says, once it is shown to have played no scenario.
fn refusal(schema: &str, more: &str, code: i32) -> String {
    let desk = Desk::new();
    desk.write("schema.sql", schema);
    desk.write_scenario("one", "{ publish = 'a' }", "");
    desk.write_subject(more);
    let said = desk.ackid(RUN, code);
    assert!(!desk.path("out/nats").exists());
    said.err
}

fn postgres(table: &str, column: &str) -> String {
    format!("postgres = {{ schema = 'schema.sql', table = '{table}', column = '{column}' }}")
}

#[test]
fn a_bad_schema_is_refused_in_the_servers_words() {
    let said = refusal(&format!("{PAYMENTS}\nCREATE TABEL inbox ();"), &postgres("payments", "order_id"), 3);
    assert_has(&said, "schema.sql:2");
    assert_has(&said, "syntax error at or near \"TABEL\"");
}

#[test]
fn an_unknown_table_or_column_is_refused_in_the_servers_words() {
    for (table, column, words) in [
        ("Payments", "order_id", "relation \"Payments\" does not exist"),
        ("payments; DROP TABLE payments", "order_id", "relation \"payments; DROP TABLE payments\" does not exist"),
        ("payments", "order", "column \"order\" does not exist"),
    ] {
        assert_has(&refusal(PAYMENTS, &postgres(table, column), 3), words);
    }
}

#[test]
fn a_table_that_the_service_never_creates_is_named() {
    let said = refusal("", "postgres = { table = 'payments', column = 'order_id' }", 3);
    assert_has(&said, "relation \"payments\" does not exist");
}

#[test]
fn a_store_that_cannot_be_listed_is_refused_in_its_commands_words() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let store = format!("store = {{ address = '{address}', list = ['sh', '-c', 'echo no such set >&2; exit 1'] }}");
    assert_has(&refusal("", &store, 3), "no such set");
    drop(listener);
    assert_has(&refusal("", &store, 3), "Start it, or correct `address` under [store]");
}

#[test]
fn a_table_of_the_file_that_makes_no_sense_is_named_with_its_line() {
    for (more, cause) in [
        (postgres("", "order_id"), "is not a name in PostgreSQL"),
        (postgres("payments", &"c".repeat(64)), "from 1 to 63 bytes"),
        (postgres("payments", "order_id").replace("schema.sql", "missing.sql"), "missing.sql"),
        ("store = { address = 'redis://localhost:6379', list = ['true'] }".to_owned(), "is not HOST:PORT"),
        ("store = { address = 'localhost:6379', list = [] }".to_owned(), "the command is empty"),
        ("store = { address = 'localhost:6379', list = ['true'] }\noutput = {}".to_owned(), "[store]"),
        ("output.name = 'orders'\nnames.dead_letter = 'orders'".to_owned(), "orders"),
    ] {
        let said = refusal(PAYMENTS, &more, 2);
        assert_has(&said, "subject.toml:4: ");
        assert_has(&said, cause);
    }
}
