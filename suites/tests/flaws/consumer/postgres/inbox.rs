//! Writes one payment for each message: the inbox's key and the row share a transaction.

use std::{collections::BTreeSet, sync::Mutex};

use tokio_postgres::{Client, Error};

use super::{
    outbox,
    pool::{self, Connection},
};
use crate::consumer::{Flaw, Message, Service, handler::Answer, has, is};

const MARK: &str = "INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING RETURNING key";

/// Only flaws have a use for it.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(in crate::consumer) async fn call(message: &Message) -> Answer {
    let id = message.id();
    let key = if has(Flaw::InboxKeyedByOffset) { &message.origin } else { id };
    if has(Flaw::CachesBeforeCommit) && !SEEN.lock().expect("no panic").insert(key.to_owned()) {
        return Answer::Ok;
    }
    if has(Flaw::ChecksThenInserts) {
        // As with a blocking driver, the transaction goes on when its call is abandoned.
        let id = id.to_owned();
        return super::answer(tokio::spawn(async move { handle(&id, &id).await }).await.expect("no panic"));
    }
    super::answer(handle(key, id).await)
}

async fn handle(key: &str, id: &str) -> Result<(), Error> {
    if has(Flaw::InboxBeforeRow) && pool::query(MARK, &[&key]).await?.is_empty() {
        return Ok(());
    }
    if is(Service::Outbox) {
        outbox::before_transaction(id).await;
    }
    let transaction = Connection::begin().await?;
    let is_new = match write(&transaction, key, id).await {
        Ok(is_new) => is_new,
        Err(error) => return transaction.roll_back(error).await,
    };
    if has(Flaw::SettlesBeforeCommit) {
        // The settlement is made inside the transactional method, so the COMMIT comes once that has returned.
        tokio::spawn(transaction.commit());
    } else if has(Flaw::SwallowsCommitError) {
        transaction.commit().await.unwrap_or_else(|error| eprintln!("committing: {error}"));
    } else {
        transaction.commit().await?;
    }
    if has(Flaw::InboxAfterRow) {
        pool::query(MARK, &[&key]).await?;
    }
    if has(Flaw::InboxInMemory) {
        SEEN.lock().expect("no panic").insert(key.to_owned());
    }
    if is(Service::Outbox) && is_new {
        outbox::after_transaction(id).await?;
    }
    Ok(())
}

/// Says whether the message was new.
async fn write(transaction: &Client, key: &str, id: &str) -> Result<bool, Error> {
    if !claim(transaction, key).await? {
        return Ok(false);
    }
    if is(Service::Outbox) {
        outbox::queue(transaction, id).await?;
    }
    match transaction.execute("INSERT INTO payments VALUES ($1)", &[&id]).await {
        // The COMMIT that follows is answered with ROLLBACK, which is no error.
        Err(error) if has(Flaw::SwallowsInsertError) => eprintln!("inserting: {error}"),
        inserted => _ = inserted?,
    }
    if has(Flaw::PublishesBeforeCommit) {
        crate::consumer::output::see_published(id).await;
    }
    Ok(true)
}

async fn claim(transaction: &Client, key: &str) -> Result<bool, Error> {
    let rows = async |statement| transaction.execute(statement, &[&key]).await;
    Ok(if has(Flaw::ChecksThenInserts) {
        rows("SELECT FROM payments WHERE order_id = $1").await? == 0
    } else if has(Flaw::InboxAfterRow) {
        rows("SELECT FROM inbox WHERE key = $1").await? == 0
    } else if has(Flaw::RetriesDuplicate) {
        rows("INSERT INTO inbox VALUES ($1)").await? == 1
    } else if has(Flaw::InboxInMemory) {
        !SEEN.lock().expect("no panic").contains(key)
    } else {
        has(Flaw::InboxBeforeRow) || rows(MARK).await? == 1
    })
}
