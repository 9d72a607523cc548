//! The one mapping from errors to status codes.

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::proto;
use crate::Error;

/// Messages travel in headers, twice if there are details, and clients allow 8 KiB of those.
const MAX_MESSAGE_BYTES: usize = 1500;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, violation) = match &error {
            Error::Invalid { field, message } => (Code::InvalidArgument, Some((field, message))),
            Error::OutOfRange { field, message } => (Code::OutOfRange, Some((field, message))),
            Error::NotFound { field, message } => (Code::NotFound, Some((field, message))),
            Error::Unsupported(_) | Error::Conflict(_) | Error::Infeasible(_) => {
                (Code::FailedPrecondition, None)
            }
            Error::Diverged { .. } => (Code::Aborted, None),
            Error::OutOfTime => (Code::DeadlineExceeded, None),
            Error::Busy(_) => (Code::ResourceExhausted, None),
            Error::Unavailable(_) => (Code::Unavailable, None),
            Error::Corrupt(_) => (Code::DataLoss, None),
            Error::Internal(_) => (Code::Internal, None),
            // Work stops when its client leaves or the server does. Only the latter is ever heard.
            Error::Cancelled => return Self::unavailable("the server is shutting down"),
        };
        let summary = shortened(&error.to_string());
        let Some((&field, message)) = violation else { return Self::new(code, summary) };
        let details = ErrorDetails::with_bad_request_violation(field, shortened(message));
        Self::with_error_details(code, summary, details)
    }
}

impl From<&Status> for proto::Failure {
    fn from(status: &Status) -> Self {
        Self { code: status.code() as u32, message: status.message().to_owned() }
    }
}

fn shortened(message: &str) -> String {
    match message.char_indices().find(|&(at, _)| at >= MAX_MESSAGE_BYTES) {
        Some((end, _)) => format!("{}...", &message[..end]),
        None => message.to_owned(),
    }
}
