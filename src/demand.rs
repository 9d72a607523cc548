//! Censored demand: takes each day's sales and stock, and gives the law of demand, by Kaplan-Meier.

use crate::{Error, Result};

/// The law of so many days fits a reply, even if no two are alike.
const MAX_DAYS: usize = 10_000_000;

/// A law of demand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    /// The demands that can occur, in rising order.
    pub values: Vec<f64>,
    /// The probability of each. They sum to 1.
    pub probabilities: Vec<f64>,
    /// The probability of demands that no day had the stock to show. It is put on the last value,
    /// which is the least that they can be.
    pub unidentified: f64,
    /// The number of days that sold out.
    pub sold_out: usize,
}

/// Estimates the law of a demand that is independent from day to day, and of that day's stock.
pub fn estimate(sales: &[f64], stock: &[f64]) -> Result<Demand> {
    if !(1..=MAX_DAYS).contains(&sales.len()) {
        let message = format!("give 1 to {MAX_DAYS} days, not {}", sales.len());
        return Err(Error::invalid("sales", message));
    }
    if sales.len() != stock.len() {
        let (sales, stock) = (sales.len(), stock.len());
        let message = format!(
            "there are {sales} days of sales and {stock} of stock, but both need the same days"
        );
        return Err(Error::invalid("sales", message));
    }
    let mut days = Vec::with_capacity(sales.len());
    for (day, (&sales, &stock)) in (1..).zip(sales.iter().zip(stock)) {
        check_day(sales, stock)
            .map_err(|fault| Error::invalid("sales", format!("day {day}: {fault}")))?;
        days.push((sales, sales == stock));
    }
    days.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

    let (mut law, mut survival, mut at_risk) = (Demand::default(), 1.0, days.len());
    for equal in days.chunk_by(|a, b| a.0 == b.0) {
        let sold_out = equal.iter().filter(|day| day.1).count();
        let shown = equal.len() - sold_out;
        // A day that sold out says only that demand was this much or more. So it cannot show a
        // demand of this much, and is not at risk here.
        at_risk -= sold_out;
        law.sold_out += sold_out;
        let probability = match at_risk {
            0 => survival,
            _ => survival * shown as f64 / at_risk as f64,
        };
        if at_risk == 0 {
            law.unidentified = survival;
        }
        if probability > 0.0 {
            law.values.push(equal[0].0);
            law.probabilities.push(probability);
        }
        survival -= probability;
        at_risk -= shown;
    }
    Ok(law)
}

/// Says what is wrong with a day's figures, if anything is.
pub fn check_day(sales: f64, stock: f64) -> Result<(), String> {
    match sales {
        _ if !(sales >= 0.0 && sales.is_finite() && stock >= 0.0) => {
            Err(format!("sales of {sales} and a stock of {stock} must both be 0 or more"))
        }
        _ if sales > stock => Err(format!("sales of {sales} are above the stock of {stock}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::estimate;

    #[test]
    fn a_day_that_sold_out_is_not_at_risk_at_its_stock() {
        let law =
            estimate(&[3.0, 5.0, 2.0, 4.0, 4.0, 6.0], &[5.0, 5.0, 4.0, 4.0, 6.0, 8.0]).unwrap();
        assert_eq!(
            (&law.values[..], law.unidentified, law.sold_out),
            (&[2.0, 3.0, 4.0, 6.0][..], 0.0, 2)
        );
        for (found, expected) in law.probabilities.iter().zip([3.0, 3.0, 4.0, 8.0]) {
            assert!((found - expected / 18.0).abs() < 1e-15, "{law:?}");
        }
    }

    #[test]
    fn demand_beyond_every_stock_is_reported() {
        let law = estimate(&[1.0, 4.0, 4.0, 4.0], &[4.0; 4]).unwrap();
        assert_eq!((law.values, law.probabilities), (vec![1.0, 4.0], vec![0.25, 0.75]));
        assert_eq!(law.unidentified, 0.75);
    }

    #[test]
    fn impossible_days_are_refused() {
        let fault = estimate(&[1.0, 5.0], &[4.0, 4.0]).unwrap_err().to_string();
        assert_eq!(fault, "sales: day 2: sales of 5 are above the stock of 4");
        assert!(estimate(&[f64::NAN], &[1.0]).is_err() && estimate(&[1.0], &[]).is_err());
    }
}
