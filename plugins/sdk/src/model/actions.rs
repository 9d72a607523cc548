//! Declaring actions. Bounds may depend on time, state and earlier actions, and always hold.

use super::{Action, Bounds, Kind, Model, Requirement, Role};
use crate::{
    Condition, Expr, Table,
    symbolic::{TOLERANCE, fail},
};

/// A choice among named options.
#[derive(Clone, Debug)]
pub struct Choice {
    index: Expr,
    options: Vec<String>,
}

/// How much of a total its shares use.
enum Use {
    All,
    UpTo,
}

impl Model {
    /// Declares a continuous action.
    #[track_caller]
    pub fn action(&self, name: &str, bounds: impl Bounds) -> Expr {
        let [low, high] = bounds.limits();
        self.actions(name, low.len().max(high.len()), (low, high))
    }

    /// Declares a vector of continuous actions.
    #[track_caller]
    pub fn actions(&self, name: &str, len: usize, bounds: impl Bounds) -> Expr {
        self.declare(name, len, bounds.limits(), Kind::Continuous)
    }

    /// Declares an action that is a whole number.
    #[track_caller]
    pub fn whole(&self, name: &str, bounds: impl Bounds) -> Expr {
        let [low, high] = bounds.limits();
        self.wholes(name, low.len().max(high.len()), (low, high))
    }

    /// Declares a vector of whole numbers.
    #[track_caller]
    pub fn wholes(&self, name: &str, len: usize, bounds: impl Bounds) -> Expr {
        let limits = bounds.limits();
        let rounded = whole_limits(limits);
        // A bound that varies is kept as it is, because training needs its slope.
        let end = |i: usize| if rounded[i].constant().is_some() { rounded[i] } else { limits[i] };
        self.declare(name, len, [end(0), end(1)], Kind::Whole)
    }

    /// Declares `len` amounts, none negative, that sum to exactly `total`.
    #[track_caller]
    pub fn shares(&self, name: &str, len: usize, total: impl Into<Expr>) -> Expr {
        self.share(name, len, total.into(), Use::All, Kind::Continuous)
    }

    /// Declares `len` amounts, none negative, that sum to at most `total`.
    #[track_caller]
    pub fn shares_up_to(&self, name: &str, len: usize, total: impl Into<Expr>) -> Expr {
        self.share(name, len, total.into(), Use::UpTo, Kind::Continuous)
    }

    /// Declares `len` whole numbers, none negative, that sum to `total` rounded down.
    #[track_caller]
    pub fn whole_shares(&self, name: &str, len: usize, total: impl Into<Expr>) -> Expr {
        self.share(name, len, total.into(), Use::All, Kind::Whole)
    }

    /// Declares `len` whole numbers, none negative, that sum to at most `total`.
    #[track_caller]
    pub fn whole_shares_up_to(&self, name: &str, len: usize, total: impl Into<Expr>) -> Expr {
        self.share(name, len, total.into(), Use::UpTo, Kind::Whole)
    }

    /// Declares a choice among named options. Act reports it as an index from 0.
    #[track_caller]
    pub fn options(&self, name: &str, options: impl IntoIterator<Item = impl ToString>) -> Choice {
        let options: Vec<String> = options.into_iter().map(|option| option.to_string()).collect();
        let ends = [0.0, options.len().saturating_sub(1) as f64].map(Expr::from);
        Choice { index: self.declare(name, 1, ends, Kind::Choice(options.clone())), options }
    }

    /// Declares a choice among options that each have a value, and returns the value chosen.
    #[track_caller]
    pub fn choice<'a>(
        &self,
        name: &str,
        options: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Expr {
        let (names, values): (Vec<&str>, Vec<f64>) = options.into_iter().unzip();
        Table::new(values).at(self.options(name, names).index)
    }

    /// Declares a choice between `off` and `on`, and returns 0 or 1.
    #[track_caller]
    pub fn switch(&self, name: &str) -> Expr {
        self.options(name, ["off", "on"]).index
    }

    /// Declares `len` switches. The work of training grows with their number, not with their
    /// combinations.
    #[track_caller]
    pub fn switches(&self, name: &str, len: usize) -> Expr {
        let mut switches = Vec::new();
        for index in 0..len.min(super::MAX_VARIABLES + 1) {
            switches.push(self.switch(&format!("{name}[{index}]")));
        }
        Expr::concat(switches)
    }

    /// Declares shares, each of which is of this kind.
    #[track_caller]
    fn share(&self, name: &str, len: usize, total: Expr, using: Use, each: Kind) -> Expr {
        let (exact, whole) = (matches!(using, Use::All), each == Kind::Whole);
        self.declare(
            name,
            len,
            [0.0.into(), total],
            Kind::Shares { total: total.id(), exact, whole },
        )
    }

    #[track_caller]
    fn declare(&self, name: &str, len: usize, [low, high]: [Expr; 2], kind: Kind) -> Expr {
        let one_sided =
            low.constant() == Some(f64::NEG_INFINITY) || high.constant() == Some(f64::INFINITY);
        let index = {
            let mut draft = self.0.borrow_mut();
            if !one_sided && low.constant().and(high.constant()).is_none() {
                let [low, high] =
                    if kind == Kind::Whole { whole_limits([low, high]) } else { [low, high] };
                let met = low.le(high).lenient().all().indicator().id();
                let name = format!("the bounds of {name}");
                draft.requirements.push(Requirement { name, met, of_bounds: true });
            }
            draft.actions.push(Action {
                name: name.to_owned(),
                len,
                low: low.id(),
                high: high.id(),
                kind,
            });
            draft.actions.len() - 1
        };
        self.input(Role::Action(index), len)
    }
}

impl Choice {
    /// Whether this option is the one chosen.
    #[track_caller]
    pub fn is(&self, option: &str) -> Condition {
        let index = self.options.iter().position(|known| known == option);
        if index.is_none() {
            fail(format_args!("`{option}` is not one of {}", self.options.join(", ")));
        }
        self.index.eq(index.unwrap_or(0) as f64)
    }

    /// The index of the option chosen, for [`Expr::pick`] or [`Table::at`].
    pub fn index(&self) -> Expr {
        self.index
    }
}

/// The least and the greatest whole number within these limits, to within [`TOLERANCE`].
#[track_caller]
pub fn whole_limits([low, high]: [Expr; 2]) -> [Expr; 2] {
    let slack = |end: Expr| (TOLERANCE * end.abs().max(1.0)).min(0.01);
    [(low - slack(low)).ceil(), (high + slack(high)).floor()]
}
