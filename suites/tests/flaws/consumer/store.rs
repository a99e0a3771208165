//! Adds each message's id to a set in Redis or Valkey.

use redis::{AsyncConnectionConfig, Client, RedisResult, aio::MultiplexedConnection};
use tokio::sync::Mutex;

use super::{Flaw, Message, handler::Answer, has, persist, settings};
use crate::store::SET;

static CONNECTION: Mutex<Option<MultiplexedConnection>> = Mutex::const_new(None);

pub(super) async fn call(message: &Message) -> Answer {
    let id = message.id().to_owned();
    if has(Flaw::SettlesBeforeStoring) {
        tokio::spawn(async move { persist("storing", || add(&id)).await });
        return Answer::Ok;
    }
    match add(&id).await.inspect_err(|error| eprintln!("storing: {error}")) {
        Err(_) if !has(Flaw::IgnoresStoreError) => Answer::Retryable(None),
        _ => Answer::Ok,
    }
}

async fn add(id: &str) -> RedisResult<()> {
    let added = redis::cmd("SADD").arg(SET).arg(id).exec_async(&mut connection().await?).await;
    if added.is_err() && !has(Flaw::NeverReconnectsToStore) {
        *CONNECTION.lock().await = None;
    }
    added
}

async fn connection() -> RedisResult<MultiplexedConnection> {
    let mut shared = CONNECTION.lock().await;
    if let Some(connection) = &*shared {
        return Ok(connection.clone());
    }
    let client = Client::open(format!("redis://{}", settings::required::<String>("STORE_ADDRESS")))?;
    let patience = Some(settings::io_timeout());
    let config = AsyncConnectionConfig::new().set_connection_timeout(patience).set_response_timeout(patience);
    Ok(shared.insert(client.get_multiplexed_async_connection_with_config(&config).await?).clone())
}
