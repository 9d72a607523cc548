//! The model of a request, which either names it or brings it.

use costate_sdk::{Definition, Request};

use super::{
    Service,
    proto::{check_model_request, train_request::Source},
};
use crate::{Error, Result};

pub(super) async fn model(
    service: &Service,
    source: Option<Source>,
    request: Request,
) -> Result<Definition> {
    match source {
        None => Err(Error::invalid("model", "give a model's name, or a definition")),
        Some(Source::Model(name)) => service.catalog.trace(&name, request).await,
        Some(Source::Definition(_)) if !request.is_empty() => {
            Err(Error::invalid("parameters", "a definition is already traced, and takes none"))
        }
        Some(Source::Definition(bytes)) => {
            let decoding = tokio::task::spawn_blocking(move || Definition::from_bytes(&bytes));
            decoding.await?.map_err(|error| Error::invalid("definition", error))
        }
    }
}

impl From<check_model_request::Source> for Source {
    fn from(source: check_model_request::Source) -> Self {
        match source {
            check_model_request::Source::Model(name) => Self::Model(name),
            check_model_request::Source::Definition(bytes) => Self::Definition(bytes),
        }
    }
}
