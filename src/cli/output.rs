//! What a command prints: aligned text for people, or one JSON object for programs.

use std::{
    fmt::{self, Display},
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use costate::grpc::proto;
use serde::Serialize;
use serde_json::{Map, Value, json};

/// The most characters of one parameter's value that text shows. A series can fill screens.
const MAX_VALUE_CHARS: usize = 40;

/// The choice between a report's two forms.
#[derive(clap::Args)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// A command's result, in both forms.
#[derive(Default)]
pub struct Report {
    rows: Vec<Vec<String>>,
    object: Map<String, Value>,
}

impl Format {
    pub fn print(&self, report: Report) -> Result<()> {
        if self.json { print(Value::from(report.object)) } else { print(report) }
    }
}

impl Report {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a row of cells to the text.
    pub fn row(mut self, cells: impl Into<Vec<String>>) -> Self {
        self.rows.push(cells.into());
        self
    }

    /// Adds a labelled line to the text.
    pub fn line(self, label: &str, text: impl Display) -> Self {
        self.row([label.to_owned(), text.to_string()])
    }

    /// Adds a line with this label for each text, if there are any.
    pub fn lines(self, label: &str, texts: impl IntoIterator<Item = impl Display>) -> Self {
        texts.into_iter().fold(self, |report, text| report.line(label, text))
    }

    /// Adds a key to the JSON.
    pub fn key(mut self, key: &str, value: impl Serialize) -> Self {
        self.object.insert(key.to_owned(), json!(value));
        self
    }

    /// Adds each field of a message to the JSON.
    pub fn keys(mut self, message: impl Serialize) -> Self {
        if let Value::Object(fields) = json!(message) {
            self.object.extend(fields);
        }
        self
    }

    /// Adds a value to both forms.
    pub fn field(self, name: &str, value: impl Display + Serialize) -> Self {
        self.line(name, &value).key(name, value)
    }

    /// Adds how a result was computed to both forms.
    pub fn method(self, method: Option<&proto::Method>) -> Self {
        let Some(proto::Method { algorithm, engine, device, precision }) = method else {
            return self;
        };
        let text = format!("{algorithm}, engine {engine}, device {device}, {precision}");
        self.line("method", text).keys(method)
    }

    /// Appends another report.
    pub fn and(mut self, other: Self) -> Self {
        self.rows.extend(other.rows);
        self.object.extend(other.object);
        self
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A row's last cell pushes nothing aside, so a long line does not widen a table's columns.
        let width = |column: usize| {
            let rows = self.rows.iter().filter(|row| column + 1 < row.len());
            rows.map(|row| row[column].chars().count()).max()
        };
        let widths: Vec<_> = (0..).map_while(width).chain([0]).collect();
        let aligned = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| {
                format!("{cell}{}  ", " ".repeat(width.saturating_sub(cell.chars().count())))
            });
            cells.collect::<String>().trim_end().to_owned()
        };
        f.write_str(&self.rows.iter().map(aligned).collect::<Vec<_>>().join("\n"))
    }
}

/// Writes a file, and reports its name and size.
pub fn save(path: &Path, contents: &[u8]) -> Result<Report> {
    let (file, bytes) = (path.display().to_string(), contents.len() as u64);
    fs::write(path, contents).with_context(|| format!("cannot write {file}"))?;
    Ok(Report::new().field("file", file).line("size", ByteSize(bytes)).key("bytes", bytes))
}

/// Prints a line. A reader that has left, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A number to six significant digits.
pub fn number(value: f64) -> String {
    rounded(value, 6)
}

/// A number to so many significant digits, with an exponent only if it is very large or small.
pub fn rounded(value: f64, digits: usize) -> String {
    // Adding zero turns -0 into 0.
    let value = format!("{value:.*e}", digits - 1).parse::<f64>().unwrap_or(value) + 0.0;
    let is_ordinary = value == 0.0 || (1e-6..1e12).contains(&value.abs());
    if is_ordinary { value.to_string() } else { format!("{value:e}") }
}

/// A share as a percentage, to three significant digits.
pub fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 3))
}

/// A time in UTC, to the second.
pub fn timestamp(time: Option<prost_types::Timestamp>) -> String {
    prost_types::Timestamp { nanos: 0, ..time.unwrap_or_default() }.to_string()
}

/// Items with commas between them, or `none`.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// A flat vector cut into its variables, as in `price=4 x=1,2`.
pub fn named_values<'a>(
    names_and_sizes: impl Iterator<Item = (&'a str, u32)>,
    mut values: impl Iterator<Item = String>,
) -> String {
    let parts = names_and_sizes.map(|(name, size)| {
        let elements: Vec<_> = values.by_ref().take(size as usize).collect();
        format!("{name}={}", elements.join(","))
    });
    parts.collect::<Vec<_>>().join(" ")
}

/// An object's keys that have a value, as in `dim=2 start=0.5`.
pub fn assignments(object: &Value) -> String {
    let entries = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
    let parts = entries.map(|(key, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let ellipsis = if text.chars().count() > MAX_VALUE_CHARS { "..." } else { "" };
        format!("{key}={text:.MAX_VALUE_CHARS$}{ellipsis}")
    });
    parts.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_keep_six_digits_at_any_scale() {
        let printed = [-0.0, 95.0, -54.276_512, 0.000_123_456_78, 1.5e-9, 2e30].map(number);
        assert_eq!(printed, ["0", "95", "-54.2765", "0.000123457", "1.5e-9", "2e30"]);
    }
}
