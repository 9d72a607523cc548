//! Consumption and saving, with no noise. Both were written for Costate, and have closed forms.

use costate_sdk::prelude::*;

/// Eating a cake that grows by 3% a date, with constant relative risk aversion. The reward has a
/// pole at the action's lower bound.
pub fn cake(m: &Model, dates: usize, aversion: f64) {
    m.horizon(dates);
    m.discount(0.96);
    let wealth = m.state("wealth", 100.0);
    let eaten = m.action("eaten", (0.0, wealth));
    m.next(wealth, 1.03 * (wealth - eaten));
    let power = 1.0 - aversion;
    m.reward(if power == 0.0 { eaten.ln() } else { eaten.pow(power) / power });
}

/// Optimal growth with logarithmic utility, over few dates. The reward has the same pole.
pub fn growth(m: &Model) {
    m.horizon(5);
    m.discount(0.95);
    let capital = m.state("capital", 0.05);
    let eaten = m.action("eaten", (0.0, capital.pow(0.4)));
    m.next(capital, capital.pow(0.4) - eaten);
    m.reward(eaten.ln());
}
