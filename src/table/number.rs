//! Numbers as spreadsheets write them. A file has one decimal mark, which its numbers must show.

const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
/// What parts thousands, whatever the decimal mark.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What the point of `1.234` is, if no other number shows the decimal mark.
#[derive(Clone, Copy)]
pub enum Point {
    Decimal,
    Unknown,
}

/// The numbers of a file so far.
#[derive(Default)]
pub struct Numbers {
    values: Vec<f64>,
    /// Whether the decimal mark is a comma, and the first number that showed it.
    mark: Option<(bool, String)>,
    /// The positions of the numbers that are read with a decimal point, and their other readings.
    doubts: Vec<(usize, f64)>,
    /// The first doubtful number with a point, and the first with a comma.
    examples: [Option<(usize, String)>; 2],
}

impl Numbers {
    pub fn push(&mut self, cell: &str) -> Result<(), String> {
        let value = match readings(cell) {
            [None, None] if cell.is_empty() => return Err("there is a gap".to_owned()),
            [None, None] => return Err(format!("`{cell:.40}` is not a number")),
            [Some(point), Some(comma)] if point == comma => point,
            [Some(point), Some(comma)] => {
                let index = self.values.len();
                self.doubts.push((index, comma));
                let example = &mut self.examples[usize::from(cell.contains(','))];
                example.get_or_insert_with(|| (index, cell.to_owned()));
                point
            }
            [Some(value), None] => self.shows(false, cell).map(|()| value)?,
            [None, Some(value)] => self.shows(true, cell).map(|()| value)?,
        };
        self.values.push(value);
        Ok(())
    }

    /// All the numbers, or the position of one that could be read in two ways.
    pub fn finish(mut self, point: Point) -> Result<Vec<f64>, (usize, String)> {
        let is_decimal = matches!(point, Point::Decimal);
        let [with_point, with_comma] = self.examples;
        match (self.mark, with_comma.or(with_point.filter(|_| !is_decimal))) {
            (Some((true, _)), _) => {
                self.doubts.into_iter().for_each(|(index, comma)| self.values[index] = comma);
            }
            (None, Some((index, cell))) => {
                let fault = format!(
                    "`{cell:.40}` could have decimals or thousands. Save the numbers with no thousands \
                     separator, or with four decimals"
                );
                return Err((index, fault));
            }
            _ => {}
        }
        Ok(self.values)
    }

    fn shows(&mut self, is_comma: bool, cell: &str) -> Result<(), String> {
        match self.mark.get_or_insert_with(|| (is_comma, cell.to_owned())) {
            (known, _) if *known == is_comma => Ok(()),
            (_, earlier) => {
                Err(format!("`{cell:.40}` has another decimal mark than `{earlier:.40}`"))
            }
        }
    }
}

pub fn is_number(cell: &str) -> bool {
    readings(cell) != [None, None]
}

/// A cell's value if the decimal mark is a point, and if it is a comma.
fn readings(cell: &str) -> [Option<f64>; 2] {
    if let Some(value) = finite(cell) {
        match cell.bytes().rposition(|byte| byte == b'.') {
            None => return [Some(value); 2],
            Some(point) if cell.len() - point != 4 => return [Some(value), None],
            Some(_) => {}
        }
    }
    let (sign, digits) = unsigned(cell);
    [('.', ','), (',', '.')].map(|(mark, group)| Some(sign * reading(digits, mark, group)?))
}

/// A number's sign, and the rest of it without any currency.
fn unsigned(cell: &str) -> (f64, &str) {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| CURRENCIES.contains(&c) || c.is_whitespace())
    }
    let cell = bare(cell);
    let in_brackets = || cell.strip_prefix('(')?.strip_suffix(')');
    match cell.strip_prefix(['-', '−']).or_else(in_brackets) {
        Some(rest) => (-1.0, bare(rest)),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    }
}

fn reading(digits: &str, mark: char, group: char) -> Option<f64> {
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(|c| c == group || SPACERS.contains(&c));
    let first = groups.next().filter(|first| is_digits(first))?;
    let may_go_on = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let mut plain = String::with_capacity(digits.len() + 1) + first;
    for group in groups {
        plain += Some(group).filter(|group| may_go_on && group.len() == 3 && is_digits(group))?;
    }
    finite(&(plain + "." + fraction))
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
