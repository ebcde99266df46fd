//! The one error type, which travels unchanged from a guest or node to the user's terminal.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    /// The program that a command names is not in the computer.
    NoCommand,
    Conflict,
    /// The host lacks the memory or disk space.
    Exhausted,
    /// The other side went away. The request may or may not have been carried out.
    Disconnected,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Error {
    pub kind: Kind,
    /// What failed, then why.
    pub message: String,
    /// What to try next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Kind::Invalid, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(Kind::NotFound, message)
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(Kind::Conflict, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// `Error` is not a `std::error::Error`, so that every real one converts with its chain of causes.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::failed(message)
    }
}

pub trait Context<T> {
    /// Puts what was being done in front of the cause.
    fn context(self, what: impl Display) -> Result<T>;

    /// Adds a hint, unless a more exact one is already there.
    fn hint(self, hint: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(Into::into).map_err(|error| Error { message: format!("{what}: {error}"), ..error })
    }

    fn hint(self, hint: impl Display) -> Result<T> {
        self.map_err(Into::into).map_err(|error| if error.hint.is_some() { error } else { error.hint(hint) })
    }
}
