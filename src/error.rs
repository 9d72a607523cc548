//! Everything that can go wrong, sorted by what the caller should do about it.

use std::fmt::Display;

/// The result of any fallible operation of the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message is written for the user.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "`field` names a part of the request, and `message` its fault")]
pub enum Error {
    /// A part of the request is wrong in itself.
    #[error("{field}: {message}")]
    Invalid { field: &'static str, message: String },
    /// A part of the request lies past the end of its range.
    #[error("{field}: {message}")]
    OutOfRange { field: &'static str, message: String },
    /// A part of the request names something that does not exist.
    #[error("{field}: {message}")]
    NotFound { field: &'static str, message: String },
    /// The request is well formed, but this model, plugin, build or machine cannot meet it.
    #[error("{0}")]
    Unsupported(String),
    /// A simulation or a training run gave a number that is not finite.
    #[error("{quantity} is not finite at date {date}: {advice}")]
    Diverged { date: usize, quantity: String, advice: String },
    /// The request is sound, but there is no room for it now.
    #[error("{0}")]
    Busy(String),
    /// The request is sound, but what is in the store forbids it.
    #[error("{0}")]
    Conflict(String),
    /// A state has no action that meets the model's requirements.
    #[error("{0}")]
    Infeasible(String),
    /// The caller asked for the work to stop.
    #[error("cancelled")]
    Cancelled,
    /// A time budget is used up. Training answers it with its best policy so far.
    #[error("the time budget ran out")]
    OutOfTime,
    /// The store is out of reach for now.
    #[error("{0}")]
    Unavailable(String),
    /// Stored bytes are damaged, or of a format that this build does not know.
    #[error("{0}")]
    Corrupt(String),
    /// A fault of the machine or of Costate, not of the request.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// An [`Invalid`](Self::Invalid) error.
    pub fn invalid(field: &'static str, message: impl Display) -> Self {
        Self::Invalid { field, message: message.to_string() }
    }

    /// The error for a request whose id has already stood for another.
    pub(crate) fn reused_request(id: &str) -> Self {
        Self::Conflict(format!("the request id `{id}` was used for a different request"))
    }

    /// An [`Internal`](Self::Internal) error.
    pub fn internal(message: impl Display) -> Self {
        Self::Internal(message.to_string())
    }
}

impl From<costate_sdk::Error> for Error {
    fn from(error: costate_sdk::Error) -> Self {
        Self::invalid("model", error)
    }
}

/// A task that panicked, or whose runtime has ended.
impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        // Only a runtime that is shutting down cancels a task.
        if error.is_cancelled() { Self::Cancelled } else { Self::internal(error) }
    }
}
