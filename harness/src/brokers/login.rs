//! Makes up what a subject logs in with.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use nkeys::KeyPair;
use serde_json::json;

use crate::{
    model::{Login, LoginMethod},
    rig::random_word,
};

/// Kafka reads its PLAIN users once, as it starts, so all bookings share this one.
pub(crate) static PLAIN_LOGIN: LazyLock<Login> =
    LazyLock::new(|| Login { method: LoginMethod::Plain, username: "subject".to_owned(), password: random_word(24) });

pub(crate) fn new_login(method: LoginMethod, username: String) -> Login {
    match method {
        LoginMethod::Plain => PLAIN_LOGIN.clone(),
        LoginMethod::Credentials => {
            let keys = KeyPair::new_user();
            Login { method, username: keys.public_key(), password: keys.seed().expect("a new pair has its seed") }
        }
        _ => Login { method, username, password: random_word(24) },
    }
}

/// One of the same kind that the broker does not know.
pub(crate) fn wrong_login(login: &Login) -> Login {
    match login.method {
        LoginMethod::Credentials => new_login(login.method, String::new()),
        _ => Login { password: format!("not{}", login.password), ..login.clone() },
    }
}

/// A user's token, signed by an account that exists for this alone, and the user's private key.
pub(crate) fn credentials_file(login: &Login) -> String {
    let account = KeyPair::new_account();
    let claims = json!({ "jti": random_word(16), "iat": 1, "iss": account.public_key(), "sub": login.username, "name": "subject", "nats": { "type": "user", "version": 2 } });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = BASE64_URL_SAFE_NO_PAD.encode(account.sign(signed.as_bytes()).expect("a new pair can sign"));
    let block = |name: &str, text: &str| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    block("NATS USER JWT", &format!("{signed}.{signature}")) + &block("USER NKEY SEED", &login.password)
}
