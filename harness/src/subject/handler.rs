//! The HTTP service that a subject's handler calls, and that Ackid plays.

use globset::{GlobBuilder, GlobMatcher};
use hyper::{Method, StatusCode, header::HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::Several;

const USUAL_PATH: &str = "/calls";

/// The request that counts as a call, its answers, and fixed answers to other requests.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HandlerTable {
    /// A method and a path, in which `*` stands for one segment: `POST /orders/*/charge`.
    #[schemars(with = "String")]
    pub(crate) route: Route,
    pub(crate) ok: Canned,
    /// One answer, or several that are given in turn.
    pub(crate) retryable: Several<Canned>,
    /// One answer, or several that are given in turn.
    pub(crate) permanent: Several<Canned>,
    /// A request may carry many messages.
    pub(crate) batch: bool,
    pub(crate) stubs: Vec<Stub>,
}

impl Default for HandlerTable {
    fn default() -> Self {
        Self {
            route: format!("POST {USUAL_PATH}").try_into().expect("the default route is valid"),
            ok: Canned::empty(StatusCode::OK),
            // Not 503 or 429, which some HTTP clients retry by themselves.
            retryable: Several(vec![Canned::empty(StatusCode::INTERNAL_SERVER_ERROR)]),
            permanent: Several(vec![Canned::empty(StatusCode::UNPROCESSABLE_ENTITY)]),
            batch: false,
            stubs: Vec::new(),
        }
    }
}

impl HandlerTable {
    /// As a consumer that was written for Ackid has.
    pub(crate) fn has_usual_route(&self) -> bool {
        self.route.path() == USUAL_PATH
    }

    /// How many failures of each kind it takes to give every answer.
    pub(crate) fn turns(&self) -> usize {
        self.retryable.len().max(self.permanent.len())
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let Self { ok, retryable, permanent, .. } = self;
        match permanent.contains(ok) || retryable.iter().any(|one| one == ok || permanent.contains(one)) {
            true => Err("two of the handler's answers are the same: give them different statuses or bodies".to_owned()),
            false => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Canned {
    #[schemars(with = "u16", range(min = 200, max = 599))]
    pub(crate) status: Status,
    /// `${id}` stands for the id of the message that the request is about.
    #[serde(default)]
    pub(crate) body: String,
    /// `application/json` if left out.
    #[schemars(with = "Option<String>")]
    pub(crate) content_type: Option<ContentType>,
}

impl Canned {
    pub(crate) fn empty(status: StatusCode) -> Self {
        Self { status: Status(status), body: String::new(), content_type: None }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stub {
    #[schemars(with = "String")]
    pub(crate) route: Route,
    pub(crate) answer: Canned,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "u16")]
pub(crate) struct Status(pub(crate) StatusCode);

impl TryFrom<u16> for Status {
    type Error = String;

    fn try_from(number: u16) -> Result<Self, String> {
        let status = StatusCode::from_u16(number).ok().filter(|_| (200..600).contains(&number));
        status.map(Self).ok_or_else(|| format!("{number} is not an HTTP status: write one from 200 to 599"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ContentType(pub(crate) HeaderValue);

impl TryFrom<String> for ContentType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{text:?} is not a content type: write one such as \"text/plain\""))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Route {
    pub(crate) method: Method,
    path: GlobMatcher,
}

impl TryFrom<String> for Route {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (method, path) = match text.split_whitespace().collect::<Vec<_>>()[..] {
                [path] => (Method::POST, path),
                [method, path] => (method.to_ascii_uppercase().parse().ok()?, path),
                _ => return None,
            };
            // `{id}` and `:id` are how web frameworks spell `*`, and would match nothing here.
            let is_plain = path.starts_with('/') && !path.contains(['{', '?']) && !path.contains("/:");
            let path = GlobBuilder::new(path).literal_separator(true).build().ok().filter(|_| is_plain)?;
            Some(Self { method, path: path.compile_matcher() })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a route: write a method and a path with no query, as in \"POST /orders/*/charge\"")
        })
    }
}

impl Route {
    pub(crate) fn path(&self) -> &str {
        self.path.glob().glob()
    }

    pub(crate) fn has_path(&self, path: &str) -> bool {
        self.path.is_match(path)
    }
}
