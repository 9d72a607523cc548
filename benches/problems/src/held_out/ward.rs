//! Hospital admissions. A date is a day, and costs are in thousands.

use costate_sdk::prelude::*;

const BEDS: f64 = 30.0;
/// What a planned patient brings in on each weekday. Operating at the weekend costs overtime.
const FEES: [f64; 7] = [3.0, 3.0, 3.0, 3.0, 3.0, 1.0, 1.0];

/// A ward admits planned patients each morning, and must keep beds for the emergencies that follow.
pub fn ward(m: &Model) {
    m.horizon(28);
    let occupied = m.state("occupied", 20.0);
    let planned = m.whole("planned", (0.0, BEDS - occupied));
    let emergencies = m.noise("emergencies", NegativeBinomial::with_mean(4.0, 3.0));
    let discharged = m.noise("discharged", Binomial::new(occupied, 0.25));
    let wanted = occupied - discharged + planned + emergencies;
    m.next(occupied, wanted.min(BEDS));
    let fee = m.series((0..28).map(|day| FEES[day % 7]).collect::<Vec<_>>());
    m.reward(fee * planned - 12.0 * (wanted - BEDS).max(0.0));
}
