//! Against real servers: local ones, unless `ACKID_TEST_BACKEND` names another backend or is `compose`.

mod leftovers;

use std::sync::Arc;

use tempfile::TempDir;
use tokio_postgres::Client;

use super::{
    Database, Servers,
    postmaster::{COMPOSE_PASSWORD, COMPOSE_PORT},
};
use crate::{
    input::Source,
    rig::{Backend, Notify, Result, Site, StackError, Tool, host::Host},
};

const ORDERS: &str = "CREATE TABLE orders (id text PRIMARY KEY);";

struct Rig {
    servers: Servers,
    logs: TempDir,
}

impl Rig {
    async fn new() -> Self {
        Self::on(match std::env::var("ACKID_TEST_BACKEND").as_deref() {
            Ok("compose") => None,
            Ok(name) => Some(name.parse().unwrap()),
            Err(_) => Some(Backend::Local),
        })
        .await
    }

    async fn on(backend: Option<Backend>) -> Self {
        let (logs, notify) = (TempDir::new().unwrap(), Arc::new(|_: &str| {}) as Notify);
        let host = match backend {
            Some(backend) => Some(Arc::new(Host::prepare(backend, &[], &notify).await.unwrap())),
            None => None,
        };
        Self { servers: Servers::new(Site { host, logs: logs.path().into(), notify }), logs }
    }

    async fn database(&self, schema: &str, own_server: bool) -> Result<Database> {
        let schema = Source { file: "schema.sql".into(), text: schema.into() };
        self.servers.database(Some(&schema), own_server, &self.logs.path().join("own")).await
    }
}

async fn column(client: &Client, query: &str) -> Vec<String> {
    client.query(query, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
async fn each_database_is_fresh_and_goes_when_closed() {
    let rig = Rig::new().await;
    assert!(!rig.logs.path().join("postgres.log").exists(), "a server started unasked");
    let (first, second) = tokio::try_join!(rig.database(ORDERS, false), rig.database(ORDERS, false)).unwrap();
    assert_eq!(first.address, second.address);
    let (writer, reader) = tokio::try_join!(first.connect(), second.connect()).unwrap();
    writer.batch_execute("INSERT INTO orders VALUES ('é')").await.unwrap();
    assert_eq!(column(&writer, "SELECT id FROM orders WHERE length(id) = 1").await, ["é"]);
    assert_eq!(column(&reader, "SELECT id FROM orders").await, [""; 0]);

    let bare = rig.servers.database(None, false, rig.logs.path()).await.unwrap().connect().await.unwrap();
    assert_eq!(column(&bare, "SELECT relname::text FROM pg_stat_user_tables").await, [""; 0]);

    first.close().await;
    assert!(writer.batch_execute("SELECT 1").await.is_err());
    assert!(!column(&reader, "SELECT datname::text FROM pg_database").await.contains(&first.name));
    assert!(second.kill().await.is_err(), "a shared server was killed");
    second.health().await.unwrap();

    let guess = format!("postgres://{}:guess@{}/{}", second.user, second.address, second.name);
    let refusal = tokio_postgres::connect(&guess, tokio_postgres::NoTls).await.err().unwrap();
    assert_eq!(refusal.code(), Some(&tokio_postgres::error::SqlState::INVALID_PASSWORD));

    rig.servers.stop().await;
    assert!(second.connect().await.is_err());
}

#[tokio::test]
async fn a_rejected_schema_gives_its_line_and_the_servers_words() {
    let rig = Rig::new().await;
    for (schema, line, words) in [
        ("\u{feff}-- é\r\nCREATE TABLE a (\r\n\"éééééééééé\" int,\r\nb txet\r\n);", 4, r#"type "txet" does not exist"#),
        ("SELECT 1;\n\n/* ; */\nCREATE TABLE a (\nb int REFERENCES c);", 4, r#"relation "c" does not exist"#),
        ("CREATE TABLE a (\nb int\n\n", 2, "syntax error at end of input"),
        ("SELECT 1;\nSELECT 'a;\n", 2, "unterminated quoted string"),
        ("SELECT 1;\n/* a;\n", 2, "unterminated /* comment"),
        ("CREATE ROLE a\nLOGGIN;", 2, r#"unrecognized role option "loggin""#),
        ("CREATE TABLE a (b int);\nCOPY a FROM stdin;\nx\n\\.\n", 2, "invalid input syntax for type integer"),
        ("SELECT 1;\n\\connect shop\n", 2, "\\connect is a command of psql"),
        ("S\0E\0", 1, "save the file as UTF-8"),
    ] {
        let Err(StackError::BadSchema(text)) = rig.database(schema, false).await else { panic!("{schema}") };
        assert!(text.starts_with(&format!("schema.sql:{line}: ")) && text.contains(words), "{text}");
    }
    rig.servers.stop().await;
}

#[tokio::test]
async fn a_schema_runs_once_whether_or_not_it_is_rejected() {
    let rig = Rig::new().await;
    let made = async |schema: &str| match rig.database(schema, false).await {
        Ok(database) => column(&database.connect().await.unwrap(), "SELECT at::text FROM made").await.concat(),
        Err(error) => error.to_string(),
    };
    for schema in ["CREATE TABLE made AS SELECT now() AS at", "DO $$ BEGIN RAISE '%', now(); END $$"] {
        let (first, second) = tokio::join!(made(schema), made(schema));
        assert!(first.contains("+00"), "{first}");
        assert_eq!([&second, &made(schema).await], [&first; 2]);
    }
    rig.servers.stop().await;
}

#[tokio::test]
async fn a_dump_runs_as_under_psql() {
    let dump = r#"\restrict abc123
SELECT pg_catalog.set_config('search_path', '', false);
BEGIN; CREATE ROLE shop PASSWORD 'a\b'; COMMIT;
CREATE TABLE public.notes (text text, "a;""b" int, a$b$ int); -- it's; a comment
ALTER TABLE public.notes OWNER TO shop;
CREATE INDEX CONCURRENTLY ON public.notes (text);
/* a /* nested; */ comment's end; */
CREATE FUNCTION public.note() RETURNS text LANGUAGE plpgsql AS $body$ BEGIN RETURN $$1;$$; END $body$;
CREATE RULE twice AS ON DELETE TO public.notes DO (NOTIFY a; NOTIFY b);
INSERT INTO public.notes VALUES (public.note()), ('2'';\'), (E'3''\';');
COPY public.notes (text) FROM stdin;
4';
\.
\unrestrict abc123
"#;
    let rig = Rig::new().await;
    // The second finds the role there already.
    for dump in [dump.to_owned(), format!("\u{feff}{}", dump.replace('\n', "\r\n"))] {
        let client = rig.database(&dump, false).await.unwrap().connect().await.unwrap();
        assert_eq!(column(&client, "SELECT text FROM notes ORDER BY 1").await, ["1;", "2';\\", "3'';", "4';"]);
    }
    rig.servers.stop().await;
}

#[tokio::test]
async fn a_killed_server_keeps_what_was_committed_and_nothing_else() {
    let rig = Rig::new().await;
    let database = rig.database(ORDERS, true).await.unwrap();
    for (round, kept) in [("a", &["a"][..]), ("b", &["a", "b"])] {
        let client = database.connect().await.unwrap();
        client.execute("INSERT INTO orders VALUES ($1)", &[&round]).await.unwrap();
        client.batch_execute("BEGIN; INSERT INTO orders VALUES ('open')").await.unwrap();
        database.kill().await.unwrap();
        assert!(client.batch_execute("COMMIT").await.is_err());
        assert!(database.connect().await.is_err());
        database.health().await.unwrap();
        database.revive().await.unwrap();
        assert_eq!(column(&database.connect().await.unwrap(), "SELECT id FROM orders ORDER BY 1").await, kept);
    }
    database.close().await;
    assert!(database.connect().await.is_err());
    let log = std::fs::read_to_string(rig.logs.path().join("own/postgres.log")).unwrap();
    assert_eq!(log.matches("automatic recovery in progress").count(), 2, "{log}");
}

#[tokio::test]
async fn a_function_with_a_standard_body_is_one_statement() {
    let rig = Rig::new().await;
    let schema = "CREATE FUNCTION f() RETURNS text BEGIN ATOMIC SELECT 1; SELECT CASE WHEN true THEN 'a' END; END;\n\
                  CREATE TABLE t AS SELECT f()";
    let bare = rig.database("", false).await.unwrap().connect().await.unwrap();
    let made = rig.database(schema, false).await;
    // Such bodies came with version 14.
    if column(&bare, "SHOW server_version_num").await[0].as_str() < "14" {
        assert!(matches!(made, Err(StackError::BadSchema(_))));
    } else {
        assert_eq!(column(&made.unwrap().connect().await.unwrap(), "SELECT f FROM t").await, ["a"]);
    }
    rig.servers.stop().await;
}

#[tokio::test]
async fn compose_has_the_expected_server_and_no_other() {
    let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docker-compose.yml")).unwrap();
    let spec = Tool::Postgres.spec();
    for expected in [
        format!("${{{}:-{}:{}}}", spec.image_variable, spec.repository, spec.version),
        format!("- 127.0.0.1:{COMPOSE_PORT}:{COMPOSE_PORT}\n"),
        format!("<<END\n        # {COMPOSE_PASSWORD}\n"),
    ] {
        assert!(file.contains(&expected), "docker-compose.yml lacks {expected}");
    }
    assert!(matches!(Rig::on(None).await.database(ORDERS, true).await, Err(StackError::Unsupported(_))));
}

proptest::proptest! {
    #[test]
    fn any_text_is_cut_into_parts_of_itself(file in r#"(copy a from stdin;|[eé$'"\\;()/*.\n -]){0,30}"#) {
        let mut end = 0;
        for statement in super::statements::split(&file) {
            assert!(statement.start >= end && file[statement.start..].starts_with(statement.text));
            end = statement.start + statement.text.len();
        }
    }
}
