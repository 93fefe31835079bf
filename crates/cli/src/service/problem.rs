//! How a request fails: a status, and JSON that names the cause.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// How many methods an answer offers to choose from.
const MAX_CANDIDATES: usize = 5000;

#[derive(Clone, Debug)]
pub struct Problem {
    status: StatusCode,
    /// One word for programs.
    kind: &'static str,
    pub message: String,
    candidates: Vec<String>,
}

impl Problem {
    pub fn new(status: StatusCode, kind: &'static str, message: impl ToString) -> Self {
        Self { status, kind, message: message.to_string(), candidates: Vec::new() }
    }

    pub fn bad(kind: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, kind, message)
    }

    pub fn too_large(message: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    pub fn timeout() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "timeout", "the time limit for a request has passed")
    }

    pub fn offering(self, methods: impl Iterator<Item = String>) -> Self {
        Self { candidates: methods.take(MAX_CANDIDATES).collect(), ..self }
    }
}

impl From<sunda::Error> for Problem {
    fn from(error: sunda::Error) -> Self {
        match error {
            sunda::Error::Timeout => Self::timeout(),
            sunda::Error::Refused { .. } | sunda::Error::ClassNotFound { .. } => Self::bad("bad_class", error),
            sunda::Error::Compile { .. } | sunda::Error::Start(_) => Self::bad("not_compiled", error),
            _ => Self::bad("bad_method", error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut body = json!({ "error": self.message, "kind": self.kind });
        if !self.candidates.is_empty() {
            body["methods"] = self.candidates.into();
        }
        let mut response =
            (self.status, [(header::CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response();
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        response
    }
}
