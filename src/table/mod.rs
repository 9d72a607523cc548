//! Reads CSV: takes the bytes of a spreadsheet's export, and gives columns of numbers.
//!
//! The separator, the header's row, the decimal mark and the order of the dates are found from the
//! file. What could be read in two ways is refused, and every error names its file, row and column.

mod date;
mod layout;
mod number;
mod records;
mod totals;

use std::fmt::Display;

use costate_sdk::{Data, graph::MAX_TABLE_VALUES};

use self::{
    date::{Date, Order},
    layout::{Column, Layout},
    number::Numbers,
    records::Records,
};

const NOT_UTF_8: &str = "The file is not UTF-8 text: save it as \"CSV UTF-8\"";

/// Columns of numbers from one file.
#[derive(Debug)]
pub struct Table {
    file: String,
    columns: Vec<Column>,
    values: Vec<f64>,
    /// Each row's number in a spreadsheet.
    row_numbers: Vec<usize>,
    /// The column of dates if there is one, and each row's date if it shows one.
    dates: Option<(Column, Vec<Option<Date>>)>,
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Table {
    /// Reads the columns with these names, or numbers from 1. With none, it reads every column that
    /// holds numbers. `file` is only for messages.
    pub fn read(file: &str, bytes: &[u8], columns: &[&str]) -> Result<Self, Fault> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        if text.contains('\0') {
            return Err(Fault(format!("{file}: it may be a workbook. {NOT_UTF_8}")));
        }
        Self::parse(file, &text, columns).map_err(|Fault(fault)| {
            let is_garbled = fault.contains(char::REPLACEMENT_CHARACTER);
            Fault(if is_garbled { format!("{fault}. {NOT_UTF_8}") } else { fault })
        })
    }

    /// The same table with its oldest row first, if it has a column of dates.
    pub fn in_time_order(mut self) -> Result<Self, Fault> {
        let Some((column, shown)) = self.dates.take() else { return Ok(self) };
        // A day of several rows may show its date only once.
        let carry = |above: &mut Option<Date>, date: Option<Date>| {
            *above = date.or(*above);
            *above
        };
        let dates: Vec<Date> = shown.into_iter().scan(None, carry).collect();
        let order = date::order(&dates).map_err(|row| {
            let fault = "this date is out of order. Sort the rows, oldest first";
            self.fault_at(self.row_numbers[row], &column, fault)
        })?;
        if order == Order::NewestFirst {
            self.values = self.values.rchunks(self.width()).flatten().copied().collect();
            self.row_numbers.reverse();
        }
        Ok(self)
    }

    /// The numbers, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The length of a row.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// An error about one of the numbers, by its positions in this table.
    pub fn fault(&self, row: usize, column: usize, fault: &str) -> Fault {
        self.fault_at(self.row_numbers[row], &self.columns[column], fault)
    }

    /// The file, rows and columns that the numbers came from.
    pub fn origin(&self) -> String {
        let columns = match &self.columns[..] {
            [only] => format!("column {only}"),
            [first, second] => format!("columns {first} and {second}"),
            all => format!("columns {} to {}", all[0], all[all.len() - 1]),
        };
        let (first, last) = (self.row_numbers[0], self.row_numbers[self.row_numbers.len() - 1]);
        format!("{}, rows {first} to {last}, {columns}", self.file)
    }

    fn parse(file: &str, text: &str, columns: &[&str]) -> Result<Self, Fault> {
        let layout =
            Layout::of(text, columns).map_err(|fault| Fault(format!("{file}: {fault}")))?;
        let mut table = Self {
            file: file.to_owned(),
            columns: layout.columns.clone(),
            values: Vec::new(),
            row_numbers: Vec::new(),
            dates: layout.dates.clone().map(|column| (column, Vec::new())),
        };
        let (mut records, mut numbers) = (Records::new(text, layout.separator), Numbers::default());
        while records.advance() {
            let row = records.row;
            if row < layout.first_row {
                continue;
            }
            match totals::label(&records, &layout) {
                None => table.add_row(&records, &layout, &mut numbers)?,
                Some(index) if records.advance() => {
                    let fault = "this row is a total, and is not the last. Delete it";
                    return Err(table.fault_at(row, index + 1, fault));
                }
                Some(_) => {}
            }
        }
        if table.row_numbers.is_empty() {
            return Err(Fault(format!("{file}: it has no rows of numbers")));
        }
        table.values = numbers.finish(layout.point).map_err(|(index, fault)| {
            table.fault(index / table.width(), index % table.width(), &fault)
        })?;
        table.check_unlabelled_totals().map(|()| table)
    }

    fn add_row(
        &mut self,
        records: &Records,
        layout: &Layout,
        numbers: &mut Numbers,
    ) -> Result<(), Fault> {
        let (row, cells, width) = (records.row, records.extent(), layout.width);
        if cells > width {
            let fault = format!(
                "the table has only {width} columns. A number or text with a separator in it needs \
                 quotes"
            );
            return Err(self.fault_at(row, cells, &fault));
        }
        // With no other cell in the row, nothing tells an empty row from a missing value.
        if let Some(above) = self.row_numbers.last().filter(|&above| width == 1 && above + 1 < row)
        {
            let fault = "there is a gap. Fill it, or delete the row";
            return Err(self.fault_at(above + 1, &self.columns[0], fault));
        }
        if (self.row_numbers.len() + 1) * self.width() > MAX_TABLE_VALUES {
            let fault = format!("there are too many numbers; the limit is {MAX_TABLE_VALUES}");
            return Err(self.fault_at(row, &self.columns[0], &fault));
        }
        self.row_numbers.push(row);
        if let Some((column, dates)) = &mut self.dates {
            dates.push(Date::parse(records.cell(column.index)));
        }
        self.columns.iter().try_for_each(|column| {
            let cell = records.cell(column.index);
            numbers.push(cell).map_err(|fault| self.fault_at(row, column, &fault))
        })
    }

    /// Refuses a total or a subtotal that has no label.
    fn check_unlabelled_totals(&self) -> Result<(), Fault> {
        let last = self.row_numbers.len() - 1;
        if let Some((column, dates)) = &self.dates {
            // Where half of the rows or more have none, each day shows its date only once.
            let undated = dates.iter().filter(|date| date.is_none()).count();
            if let Some(row) =
                dates.iter().position(Option::is_none).filter(|_| 2 * undated < dates.len())
            {
                let fault = "this row has no date. Give it one, or delete it if it sums up others";
                return Err(self.fault_at(self.row_numbers[row], column, fault));
            }
        }
        match &self.dates {
            Some((_, dates)) if dates[last].is_some() => Ok(()),
            _ if totals::end_in_sums(&self.values, self.width()) => {
                let fault = "this is the sum of the rows above. Delete it, or give each row a date";
                Err(self.fault(last, 0, fault))
            }
            _ => Ok(()),
        }
    }

    /// `row` is its number in a spreadsheet.
    fn fault_at(&self, row: usize, column: impl Display, fault: &str) -> Fault {
        Fault(format!("{}, row {row}, column {column}: {fault}", self.file))
    }
}

impl From<Table> for Data {
    fn from(table: Table) -> Self {
        let origin = table.origin();
        let columns = table.columns.into_iter().map(|column| column.name).collect();
        Self { columns, values: table.values.into(), origin }
    }
}

#[cfg(test)]
mod tests;
