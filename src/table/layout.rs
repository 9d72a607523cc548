//! Finds the separator, the header, the wanted columns and the dates, from the top of a file.

use std::fmt::{self, Display};

use costate_sdk::Data;

use super::{
    date::Date,
    number::{self, Point},
    records::Records,
};

/// In order of trust: a comma may as well be a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const TOP_ROWS: usize = 100;
/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 1 << 14;
const MISSING: [&str; 6] = ["n/a", "na", "nan", "null", "none", "?"];

pub struct Layout {
    pub separator: u8,
    /// The number of the row that values begin at, or of an empty one before it.
    pub first_row: usize,
    /// The most cells that a row may have.
    pub width: usize,
    pub columns: Vec<Column>,
    /// The first of the other columns that holds dates.
    pub dates: Option<Column>,
    pub point: Point,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub index: usize,
    /// Empty if it has none.
    pub name: String,
}

/// The top of a file, cut at one separator.
struct Top {
    separator: u8,
    rows: Vec<Row>,
    /// The most common number of cells.
    usual_width: usize,
    header: Option<usize>,
    /// The position in `rows` of the first values.
    body: usize,
}

struct Row {
    number: usize,
    cells: Vec<String>,
}

impl Layout {
    pub fn of(text: &str, wanted: &[&str]) -> Result<Self, String> {
        let top = Top::best(text, wanted)?;
        let header = top.header.map_or(&[][..], |row| &top.rows[row].cells);
        let first = top.rows.get(top.body).ok_or("it has no rows of numbers")?;
        let width = if header.is_empty() { top.usual_width } else { header.len() };
        if width > MAX_COLUMNS {
            return Err(format!("it has too many columns; the limit is {MAX_COLUMNS}"));
        }
        // A currency in another encoding must not hide its column.
        let is_legible =
            |cell: &str| number::is_number(&cell.replace(char::REPLACEMENT_CHARACTER, ""));
        let has_numbers =
            |index: &usize| top.rows[top.body..].iter().any(|row| is_legible(row.cell(*index)));
        let indices: Vec<usize> = match wanted {
            [] => (0..width).filter(has_numbers).collect(),
            _ => wanted.iter().map(|name| find(name, header, width)).collect::<Result<_, _>>()?,
        };
        if indices.is_empty() {
            return Err(format!("no column holds numbers, from row {} on", first.number));
        }
        let column = |index| Column { index, name: header.get(index).cloned().unwrap_or_default() };
        let point =
            if width > 1 && top.separator == b',' { Point::Decimal } else { Point::Unknown };
        let dates = (0..width).find(|index| !indices.contains(index) && top.has_dates(*index));
        let dates = dates.map(column);
        let columns = indices.into_iter().map(column).collect();
        Ok(Self { separator: top.separator, first_row: first.number, width, columns, dates, point })
    }
}

impl Top {
    /// The cut that gives several columns, under a header if any does. Or else one column.
    fn best(text: &str, wanted: &[&str]) -> Result<Self, String> {
        let mut cuts = Vec::from(SEPARATORS.map(|separator| Self::cut(text, separator, wanted)));
        let has_header = |top: &Self| top.header.is_some_and(|row| top.rows[row].cells.len() > 1);
        if let Some(best) = cuts.iter().position(has_header) {
            return Ok(cuts.swap_remove(best));
        }
        let best = cuts.iter().position(|top| top.usual_width > 1).unwrap_or(0);
        let whole = &cuts[0];
        let mut lines = whole.rows[whole.body..].iter();
        if cuts[best].separator != b',' || !lines.all(|row| number::is_number(row.cell(0))) {
            return Ok(cuts.swap_remove(best));
        }
        match whole.rows.get(whole.body).filter(|_| whole.header.is_none()) {
            None => Ok(cuts.swap_remove(0)),
            Some(Row { number, cells }) => Err(format!(
                "`{:.40}` in row {number} could be one number or several. Give the file a header",
                cells[0]
            )),
        }
    }

    fn cut(text: &str, separator: u8, wanted: &[&str]) -> Self {
        let (mut records, mut rows) = (Records::new(text, separator), Vec::new());
        while rows.len() < TOP_ROWS && records.advance() {
            let kept = records.extent().min(MAX_COLUMNS + 1);
            let cells = (0..kept).map(|index| records.cell(index).to_owned()).collect();
            rows.push(Row { number: records.row, cells });
        }
        let widths = || rows.iter().map(|row| row.cells.len());
        let frequency = |&width: &usize| (widths().filter(|&other| other == width).count(), width);
        let usual_width = widths().max_by_key(frequency).unwrap_or(0);
        let mut top = Self { separator, rows, usual_width, header: None, body: 0 };
        (top.header, top.body) = top.named_header(wanted).unwrap_or_else(|| top.evident_header());
        top
    }

    /// Whether a column begins with a date, and has little else.
    fn has_dates(&self, index: usize) -> bool {
        let cells = || self.rows[self.body..].iter().map(|row| row.cell(index));
        let is_date = |cell: &&str| Date::parse(cell).is_some();
        let filled = cells().filter(|cell| !cell.is_empty()).count();
        cells().next().as_ref().is_some_and(is_date) && 2 * cells().filter(is_date).count() > filled
    }

    fn named_header(&self, wanted: &[&str]) -> Option<(Option<usize>, usize)> {
        let is_name = |name: &&&str| name.parse::<usize>().is_err();
        let names: Vec<String> =
            wanted.iter().filter(is_name).map(|name| Data::key(name)).collect();
        let has_all = |row: &Row| {
            let has = |name: &String| row.cells.iter().any(|cell| Data::key(cell) == *name);
            !names.is_empty() && row.cells.len() >= self.usual_width && names.iter().all(has)
        };
        let first = self.rows.iter().position(has_all)?;
        // A title may be a column's name too.
        let header = first + self.rows[first + 1..].iter().take_while(|row| has_all(row)).count();
        Some((Some(header), header + 1))
    }

    /// The header is a full row with words above values. Rows before it are titles.
    fn evident_header(&self) -> (Option<usize>, usize) {
        // Shorter rows above a row of words are titles, even if they hold numbers.
        let full = self.rows.iter().position(|row| row.cells.len() >= self.usual_width);
        let is_words = |&full: &usize| !self.rows[full].cells.iter().any(|cell| is_value(cell));
        let titles = full.filter(is_words).unwrap_or(0);
        for (position, row) in self.rows.iter().enumerate().skip(titles) {
            let Some(below) = self.rows.get(position + 1) else { return (None, position) };
            let mut pairs = row.cells.iter().enumerate().map(|(i, cell)| (cell, below.cell(i)));
            let heads = |(cell, below): (&String, &str)| {
                !cell.is_empty() && !is_value(cell) && (below.is_empty() || is_value(below))
            };
            if row.cells.len() >= self.usual_width && pairs.clone().any(heads) {
                return (Some(position), position + 1);
            }
            if pairs.any(|(cell, below)| {
                is_value(cell)
                    && (is_value(below) || number::is_number(cell) && row.cells.len() == 1)
            }) {
                return (None, position);
            }
        }
        (None, 0)
    }
}

impl Row {
    fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.name {
            "" => write!(f, "{}", self.index + 1),
            name => write!(f, "`{name:.100}`"),
        }
    }
}

/// The index of the column with this name, or else this number.
fn find(name: &str, header: &[String], width: usize) -> Result<usize, String> {
    let mut matches =
        (0..header.len()).filter(|&index| Data::key(&header[index]) == Data::key(name));
    let by_number = name.parse().ok().filter(|number| (1..=width).contains(number));
    match (matches.next(), matches.next(), by_number) {
        (Some(index), None, _) => Ok(index),
        (Some(first), Some(second), _) => Err(format!(
            "columns {} and {} are both named `{name}`. Give the number of one",
            first + 1,
            second + 1
        )),
        (None, _, Some(number)) => Ok(number - 1),
        _ if header.is_empty() => {
            Err(format!("there is no header with `{name}`. Give a column from 1 to {width}"))
        }
        _ => Err(format!(
            "there is no column `{name}`; the columns are: {:.1000}",
            header.join(", ")
        )),
    }
}

/// Whether a cell is a number or a date, however badly typed, or stands for a missing one.
fn is_value(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit())
        || cell == "-"
        || cell.starts_with('#') && cell.len() > 1 && !cell.contains(char::is_lowercase)
        || number::is_number(cell)
        || MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(cell))
}
