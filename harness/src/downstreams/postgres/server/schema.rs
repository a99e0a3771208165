//! Runs a subject's schema file, and says where PostgreSQL rejects it.

use std::pin::pin;

use bytes::Bytes;
use futures::SinkExt;
use postgres_protocol::escape::escape_literal;
use tokio_postgres::{
    Client,
    error::{DbError, ErrorPosition},
};

use super::statements::{Statement, split};
use crate::{
    input::Source,
    rig::{Context, Result, StackError},
};

/// pg_dump writes these to keep psql from running other commands, and Ackid runs none.
const HARMLESS: [&str; 2] = ["\\restrict", "\\unrestrict"];

pub(super) async fn run(client: &Client, schema: &Source) -> Result<()> {
    let rejected = |byte, cause: String| StackError::BadSchema(schema.invalid(byte, cause).to_string());
    if let Some(byte) = schema.text.find('\0') {
        return Err(rejected(byte, "holds a zero byte; save the file as UTF-8".into()));
    }
    for statement in split(&schema.text) {
        if let Some(command) = statement.text.split_whitespace().next().filter(|first| first.starts_with('\\')) {
            if HARMLESS.contains(&command) {
                continue;
            }
            return Err(rejected(statement.start, format!("{command} is a command of psql, not SQL; take it out")));
        }
        if let Err(error) = execute(client, &statement).await {
            let Some(own) = error.as_db_error() else { return Err(error).to("run the schema") };
            return Err(rejected(statement.start + offset(own, &statement), words(own)));
        }
    }
    Ok(())
}

async fn execute(client: &Client, statement: &Statement<'_>) -> std::result::Result<(), tokio_postgres::Error> {
    if let Some(rows) = statement.rows {
        let mut sink = pin!(client.copy_in(statement.text).await?);
        sink.send(Bytes::copy_from_slice(rows.as_bytes())).await?;
        return sink.finish().await.map(drop);
    }
    if !["role", "user", "group"].iter().any(|kind| statement.begins(&["create", kind])) {
        return client.batch_execute(statement.text).await;
    }
    // Roles belong to the server, where another schema or an earlier run may have made this one.
    let attempt = format!(
        "BEGIN EXECUTE {}; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END",
        escape_literal(statement.text)
    );
    client.batch_execute(&format!("DO {}", escape_literal(&attempt))).await
}

/// The byte of the statement that is at fault. PostgreSQL counts characters, from 1.
fn offset(error: &DbError, statement: &Statement) -> usize {
    let position = match error.position() {
        Some(ErrorPosition::Original(position)) => position,
        Some(ErrorPosition::Internal { position, query }) if query == statement.text => position,
        _ => return 0,
    };
    let letters = statement.text.trim_end().char_indices().take(*position as usize);
    letters.last().map_or(0, |(byte, _)| byte)
}

fn words(error: &DbError) -> String {
    let more = [error.detail(), error.hint()].into_iter().flatten().map(|more| format!(" ({more})"));
    format!("PostgreSQL says: {}{}", error.message(), more.collect::<String>())
}
