//! Writes the rows of many messages with one statement. The table's own key turns a second copy away.

use std::{mem, sync::Mutex, time::Duration};

use tokio::time::sleep;
use tokio_postgres::{Error, error::SqlState};

use super::pool;
use crate::consumer::{Flaw, Message, handler::Answer, has, persist};

const INSERT: &str = "INSERT INTO unique_payments SELECT unnest($1::text[])";
const FLUSH_AFTER: Duration = Duration::from_millis(500);

/// Only a flaw has a use for it.
static BUFFER: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(in crate::consumer) async fn call(messages: &[&Message]) -> Answer {
    let ids: Vec<_> = messages.iter().map(|message| message.id().to_owned()).collect();
    if has(Flaw::FlushesAfterSettling) {
        BUFFER.lock().expect("no panic").extend(ids);
        tokio::spawn(flush_soon());
        return Answer::Ok;
    }
    super::answer(insert(&ids).await)
}

async fn flush_soon() {
    sleep(FLUSH_AFTER).await;
    let ids = mem::take(&mut *BUFFER.lock().expect("no panic"));
    if !ids.is_empty() {
        persist("flushing", || insert(&ids)).await;
    }
}

async fn insert(ids: &[String]) -> Result<(), Error> {
    if !has(Flaw::DuplicateSkipsBatch) {
        return pool::query(&format!("{INSERT} ON CONFLICT DO NOTHING"), &[&ids]).await.map(drop);
    }
    match pool::query(INSERT, &[&ids]).await {
        Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => Ok(()),
        inserted => inserted.map(drop),
    }
}
