//! Reads a CONNECT line, and turns a login by token or by credentials into one that a server with ordinary users checks.
//!
//! A server that takes a token has no users, and one that takes credentials cannot change what they allow while it
//! runs. The server still decides: it gets the token as a password, or the public key with the client's signature.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde_json::{Map, Value};

use crate::model::{Library, Login, LoginMethod};

fn options(line: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(line.get("CONNECT".len()..)?).ok()
}

pub(super) fn library(line: &[u8]) -> Option<Library> {
    Library::of_nats_client(options(line)?.get("lang")?.as_str()?)
}

/// `None` if the CONNECT line is to stay as it is.
pub(super) fn translate(login: &Login, line: &[u8]) -> Option<Bytes> {
    let mut options = options(line)?;
    match login.method {
        LoginMethod::Token => {
            let token = options.remove("auth_token")?;
            options.extend([("user".to_owned(), login.username.clone().into()), ("pass".to_owned(), token)]);
        }
        LoginMethod::Credentials => {
            let claims = BASE64_URL_SAFE_NO_PAD.decode(options.remove("jwt")?.as_str()?.split('.').nth(1)?).ok()?;
            options.insert("nkey".to_owned(), serde_json::from_slice::<Value>(&claims).ok()?.get("sub")?.clone());
        }
        _ => return None,
    }
    Some(format!("CONNECT {}\r\n", Value::Object(options)).into())
}
