//! The trait that a model implements, and how parameters reach it.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, value::MapDeserializer},
};
use serde_json::{Map, Value};

use crate::{Data, Definition, Error, Model, Result, data::Parameter, ensure};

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
    /// More of them, which are series or tables.
    #[serde(default)]
    pub tables: BTreeMap<String, Data>,
}

impl Request {
    /// Whether it asks for the defaults.
    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.tables.is_empty()
    }
}

/// Traces the model with the parameters requested. An unknown parameter is an error, whatever the
/// struct's serde attributes say, because ignoring it would solve the wrong problem.
pub fn respond<M: Mdp>(request: &Request) -> Result<Definition> {
    let mut parameters = match serde_json::to_value(M::default()).map_err(Error::new)? {
        Value::Object(defaults) => defaults,
        _ if request.is_empty() => return M::default().trace(),
        _ => return Err(Error::new(format_args!("`{}` takes no parameters", M::NAME))),
    };
    let known: Vec<String> = parameters.keys().map(|key| format!("`{key}`")).collect();
    parameters.extend(request.parameters.clone());
    for (name, table) in &request.tables {
        ensure!(!request.parameters.contains_key(name), "parameter `{name}` is given twice");
        table
            .validate()
            .map_err(|error| Error::new(format_args!("parameter `{name}`: {error}")))?;
        parameters.insert(name.clone(), table.summary().into());
    }

    let traced = with_parameters::<M>(&parameters, request, &known).and_then(|model| {
        if request.tables.is_empty() {
            return model.trace();
        }
        let record = Value::from(parameters).to_string();
        let definition = Model::trace(M::NAME, record, |m| model.define(m))?;
        Ok(Definition { tables: request.tables.clone(), ..definition })
    });
    // A model knows nothing of files, and its complaint may be about one.
    traced.map_err(|error| {
        let origin =
            |(name, table): (&String, &Data)| format!("; `{name}` is a {}", table.summary());
        Error::new(format_args!("{error}{}", request.tables.iter().map(origin).collect::<String>()))
    })
}

/// The model with these parameters, and with the request's tables in place of their summaries.
fn with_parameters<M: Mdp>(
    parameters: &Map<String, Value>,
    request: &Request,
    known: &[String],
) -> Result<M> {
    let values = parameters.iter().map(|(name, value)| match request.tables.get(name) {
        Some(table) => (name.clone(), Parameter::Table(table)),
        None => (name.clone(), Parameter::Json(value.clone())),
    });
    let mut unknown = None;
    let mut note_unknown = |path: serde_ignored::Path| unknown = Some(path.to_string());
    let values = serde_ignored::Deserializer::new(MapDeserializer::new(values), &mut note_unknown);
    let model: M = serde_path_to_error::deserialize(values).map_err(|error| {
        Error::new(format_args!("parameter `{}`: {}", error.path(), error.inner()))
    })?;
    match unknown {
        None => Ok(model),
        Some(name) => Err(Error::new(format_args!(
            "`{}` has no parameter `{name:.100}`; its parameters are: {}",
            M::NAME,
            known.join(", ")
        ))),
    }
}
