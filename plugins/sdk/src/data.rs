//! Tables of a user's numbers, which become parameters without passing through JSON.

use std::sync::Arc;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        Error as _, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Value};

use crate::graph::MAX_TABLE_VALUES;

/// A table that is given for a parameter. It fills whichever type the parameter has:
///
/// | Type | Gets |
/// |---|---|
/// | `Vec<f64>` | The only column |
/// | `Vec<Vec<f64>>`, `Vec<[f64; N]>` | The rows |
/// | A struct of `Vec<f64>` | The columns, by name |
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Data {
    /// A name for each column.
    pub columns: Vec<String>,
    /// The numbers, row after row.
    pub values: Arc<[f64]>,
    /// Where they came from, for messages, such as "prices.csv, rows 2 to 25, column `price`".
    pub origin: String,
}

impl Data {
    /// What columns are matched by: a name without its letter case, or its way of joining words.
    pub fn key(name: &str) -> String {
        name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "")
    }

    /// The length of a row.
    pub fn width(&self) -> usize {
        self.columns.len().max(1)
    }

    /// The numbers of one column.
    pub fn column(&self, index: usize) -> impl Iterator<Item = f64> {
        self.values.iter().skip(index).step_by(self.width()).copied()
    }

    /// Its size and origin, which stand for it in records and messages.
    pub fn summary(&self) -> String {
        let size = format!("{}×{} table", self.values.len() / self.width(), self.width());
        if self.origin.is_empty() { size } else { format!("{size} from {}", self.origin) }
    }

    /// Checks that it is one or more whole rows of finite numbers, and within the limit.
    pub fn validate(&self) -> crate::Result<()> {
        let (len, width) = (self.values.len(), self.width());
        crate::ensure!(
            len <= MAX_TABLE_VALUES,
            "it has {len} numbers; the limit is {MAX_TABLE_VALUES}"
        );
        crate::ensure!(
            len > 0 && len.is_multiple_of(width),
            "{len} numbers are not one or more rows of {width}"
        );
        let Some(at) = self.values.iter().position(|value| !value.is_finite()) else {
            return Ok(());
        };
        let (row, column, value) = (at / width + 1, at % width + 1, self.values[at]);
        Err(crate::Error::new(format_args!("row {row}, column {column} is {value}")))
    }
}

/// The value of one parameter.
pub(crate) enum Parameter<'a> {
    Json(Value),
    Table(&'a Data),
}

/// One row of a table: a list, or a number if it has only one.
struct Row<'a>(&'a [f64]);

impl<'de> Deserializer<'de> for Parameter<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(value) => value.deserialize_any(visitor),
            Self::Table(data) => SeqDeserializer::new(data.values.chunks(data.width()).map(Row))
                .deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(value) => value.deserialize_option(visitor),
            table => visitor.visit_some(table),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let data = match self {
            Self::Json(value) => return value.deserialize_struct(name, fields, visitor),
            Self::Table(data) => data,
        };
        let column = |(index, name): (usize, &String)| {
            let field = fields.iter().find(|field| Data::key(field) == Data::key(name))?;
            Some((*field, data.column(index).collect::<Vec<_>>()))
        };
        visitor.visit_map(MapDeserializer::new(data.columns.iter().enumerate().filter_map(column)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self::Json(value) => value.deserialize_enum(name, variants, visitor),
            table => table.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        SeqDeserializer::new(self.0.iter().copied()).deserialize_any(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match *self.0 {
            [value] => visitor.visit_f64(value),
            _ => Err(Error::custom(format_args!("it takes one column, not {}", self.0.len()))),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Parameter<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl IntoDeserializer<'_, Error> for Row<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
