//! The trait that a model implements, and how parameters reach it.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Definition, Error, Model, Result};

/// A finite-horizon Markov decision process. The struct's fields are its parameters, and its
/// `Default` gives their defaults.
pub trait Mdp: Default + Serialize + DeserializeOwned {
    /// The model's name, which is also the default name of its policies.
    const NAME: &str;

    /// Declares the states, actions, noise, dynamics and costs of one date.
    fn define(&self, m: &Model) -> Result<()>;

    /// Runs [`define`](Self::define) and returns the checked result.
    fn trace(&self) -> Result<Definition> {
        let parameters = serde_json::to_string(self).map_err(Error::new)?;
        Model::trace(Self::NAME, parameters, |m| self.define(m))
    }
}

/// What a host asks of a model.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Request {
    /// Values that replace the defaults.
    pub parameters: Map<String, Value>,
}

/// Traces the model with the parameters requested. An unknown parameter is an error, whatever the
/// struct's serde attributes say, because ignoring it would solve the wrong problem.
pub fn respond<M: Mdp>(request: &Request) -> Result<Definition> {
    let mut parameters = match serde_json::to_value(M::default()).map_err(Error::new)? {
        Value::Object(defaults) => defaults,
        _ if request.parameters.is_empty() => return M::default().trace(),
        _ => return Err(Error::new(format_args!("`{}` takes no parameters", M::NAME))),
    };
    let known: Vec<String> = parameters.keys().map(|key| format!("`{key}`")).collect();
    parameters.extend(request.parameters.clone());

    let mut unknown = None;
    let mut note_unknown = |path: serde_ignored::Path| unknown = Some(path.to_string());
    let values = serde_ignored::Deserializer::new(Value::Object(parameters), &mut note_unknown);
    let model: M = serde_path_to_error::deserialize(values).map_err(|error| {
        Error::new(format_args!("parameter `{}`: {}", error.path(), error.inner()))
    })?;
    match unknown {
        None => model.trace(),
        Some(name) => Err(Error::new(format_args!(
            "`{}` has no parameter `{name}`; its parameters are: {}",
            M::NAME,
            known.join(", ")
        ))),
    }
}
