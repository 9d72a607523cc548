//! Decides which learner trains next, from nothing but their results so far.

use crate::solver::tuning::{
    CHALLENGER_SHARE, CLOSING, FIRST_PROSPECT, TOLERANCE, TOLERANCE_OF_GAIN, TOLERANCE_OF_SPREAD,
};

/// Where one learner stands. Costs are means over the validation paths.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// How much more its best policy costs than the best of any learner.
    pub behind: f64,
    /// What each of its passes gained on its best policy, or the first on the best baseline.
    pub gains: Vec<f64>,
    /// While it leads, it takes at least the first of these numbers of passes, and at most the second.
    pub passes: [usize; 2],
    /// The passes that it takes before it can be judged. It always takes one.
    pub unjudged: usize,
    /// The passes that the others take before its first, which costs as much as those.
    pub delay: usize,
    /// Whether its gains come by fits and starts. Its trend then says little, and its last three passes
    /// are judged together.
    pub is_erratic: bool,
    /// The work of all its passes, and about that of its next.
    pub work: f64,
    pub next_work: f64,
    /// Whether it has failed, or another pass would take more work than it is allowed.
    pub is_spent: bool,
}

/// The costs that gains are measured against.
#[derive(Clone, Copy, Debug, Default)]
pub struct Yardstick {
    /// That of the best learner's policy.
    pub leader: f64,
    /// That of the best baseline.
    pub baseline: f64,
    /// The deviation of the leader's cost from one pair of paths to another.
    pub spread: f64,
}

/// The learner that takes the next pass, if any.
///
/// Each has one pass. The leader then goes on while it gains, and any other while the trend of its
/// gains could take it into the lead, by a pass that at most doubles the work so far. An erratic one is
/// given a share of the others' work instead, and takes it before they go on. Otherwise those with fewer
/// passes go first, and the leader in a tie.
pub fn next(standings: &[Standing], yardstick: Yardstick) -> Option<usize> {
    let all_work = standings.iter().map(|standing| standing.work).sum();
    let open =
        standings.iter().enumerate().filter(|(_, it)| it.deserves_a_pass(yardstick, all_work));
    let turn = |it: &Standing| {
        let is_owed = it.is_erratic && it.behind > 0.0 && it.is_within(CHALLENGER_SHARE, all_work);
        (!is_owed, it.gains.len() + it.delay, it.behind > 0.0)
    };
    open.min_by_key(|(_, standing)| turn(standing)).map(|(index, _)| index)
}

impl Yardstick {
    pub fn beats_baseline(self) -> bool {
        self.baseline - self.leader > self.tolerance()
    }

    /// The gain that is too small to train on for.
    pub fn tolerance(self) -> f64 {
        let [least, most] = TOLERANCE_OF_GAIN.map(|it| it * (self.baseline - self.leader).abs());
        (TOLERANCE * self.leader.abs()).max(least).min(most).max(TOLERANCE_OF_SPREAD * self.spread)
    }
}

impl Standing {
    fn deserves_a_pass(&self, yardstick: Yardstick, all_work: f64) -> bool {
        let [least, most] = self.passes;
        match self.gains.len() {
            taken if self.is_spent || taken >= most => false,
            taken if taken < self.unjudged.max(1) => true,
            // It explores furthest, so it is the best hope where all others are stuck at a baseline.
            taken if self.is_erratic && taken < least && !yardstick.beats_baseline() => true,
            _ if self.behind > 0.0 && self.is_erratic => {
                let is_closing =
                    matches!(self.gains[..], [_, .., last] if CLOSING * last > self.behind);
                self.is_within(if is_closing { 1.0 } else { CHALLENGER_SHARE }, all_work)
            }
            _ if self.behind > 0.0 => {
                let may_lead = self.prospect(yardstick) > self.behind + yardstick.tolerance();
                may_lead && self.next_work <= all_work
            }
            taken => taken < least || self.is_gaining(yardstick),
        }
    }

    /// Whether a pass that doubles its work leaves that within this share of the others'.
    fn is_within(&self, share: f64, all_work: f64) -> bool {
        2.0 * self.work <= share * (all_work - self.work)
    }

    /// Whether its last pass gained, or did harm for the first time, which a lower rate may mend.
    pub fn is_gaining(&self, yardstick: Yardstick) -> bool {
        let tolerance = yardstick.tolerance();
        match self.gains[..] {
            [] => true,
            [_, ..] if self.is_erratic => self.gains.iter().rev().take(3).sum::<f64>() > tolerance,
            [.., before, last] if last < -tolerance => before >= -tolerance,
            [.., last] => last.abs() > tolerance,
        }
    }

    /// What all its further passes may gain: twice the sum of a geometric series of its gains.
    fn prospect(&self, yardstick: Yardstick) -> f64 {
        match self.gains[..] {
            [] => f64::INFINITY,
            [first] => FIRST_PROSPECT * first.abs().min(yardstick.leader.abs()),
            // The first gain is on a baseline, and so is no guide to how fast they fall.
            [first, last] if last < first / 3.0 => last,
            [.., before, last] => {
                // A gain that has not begun to fall says nothing of when it will.
                let ratio = (last / before.abs()).clamp(0.0, 0.7);
                2.0 * last * ratio / (1.0 - ratio)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its tolerance is 0.3.
    const YARDSTICK: Yardstick = Yardstick { leader: 100.0, baseline: 200.0, spread: 10.0 };

    fn standing(behind: f64, gains: &[f64]) -> Standing {
        Standing { behind, gains: gains.into(), passes: [2, 9], ..Standing::default() }
    }

    #[test]
    fn each_learner_has_a_pass_however_well_the_leader_does() {
        let late = Standing { delay: 2, ..standing(0.0, &[]) };
        assert_eq!(next(&[standing(0.0, &[90.0]), standing(0.0, &[])], YARDSTICK), Some(1));
        assert_eq!(next(&[standing(0.0, &[90.0]), late.clone()], YARDSTICK), Some(0));
        assert_eq!(next(&[standing(0.0, &[90.0, 0.0]), late], YARDSTICK), Some(1));
    }

    #[test]
    fn the_leader_goes_on_while_it_gains_and_within_its_passes() {
        let goes_on = |leader| next(&[leader], YARDSTICK).is_some();
        assert!(goes_on(standing(0.0, &[0.0])), "it has not had its fewest passes");
        assert!(goes_on(standing(0.0, &[90.0, 0.4])));
        assert!(!goes_on(standing(0.0, &[90.0, 0.2])));
        assert!(!goes_on(standing(0.0, &[9.0; 9])));
        assert!(!goes_on(Standing { is_spent: true, ..standing(0.0, &[90.0]) }));
    }

    #[test]
    fn harm_is_forgiven_once() {
        assert_eq!(next(&[standing(0.0, &[90.0, -5.0])], YARDSTICK), Some(0));
        assert_eq!(next(&[standing(0.0, &[90.0, -5.0, -1.0])], YARDSTICK), None);
    }

    #[test]
    fn an_erratic_learner_ends_when_three_passes_gain_no_more_than_they_lose() {
        let goes_on = |gains: &[f64]| {
            next(&[Standing { is_erratic: true, ..standing(0.0, gains) }], YARDSTICK).is_some()
        };
        assert!(goes_on(&[90.0, 0.0, 0.0]) && goes_on(&[90.0, 1.0, 0.0, 0.0]));
        assert!(goes_on(&[90.0, 0.0, -1.0, 5.0]) && !goes_on(&[90.0, 1.0, -5.0, 1.0]));
    }

    #[test]
    fn an_erratic_learner_that_trails_gets_a_share_of_the_work() {
        let goes_on = |work, gains: &[f64]| {
            let leader = Standing { work: 100.0, ..standing(0.0, &[99.0, 0.0]) };
            next(&[leader, Standing { is_erratic: true, work, ..standing(25.0, gains) }], YARDSTICK)
        };
        assert_eq!([goes_on(10.0, &[70.0, 0.0]), goes_on(30.0, &[50.0, 25.0])], [Some(1), None]);
        assert_eq!(goes_on(30.0, &[50.0, 500.0]), Some(1), "it has all but caught up");
        let gaining = Standing { work: 100.0, ..standing(0.0, &[99.0]) };
        let owed = Standing { is_erratic: true, work: 5.0, ..standing(25.0, &[70.0, 4.0]) };
        assert_eq!(next(&[gaining, owed], YARDSTICK), Some(1), "it takes its share first");
    }

    #[test]
    fn an_erratic_learner_has_its_fewest_passes_while_none_beats_the_baselines() {
        let erratic = Standing { is_erratic: true, work: 1.0, ..standing(9.0, &[-99.0]) };
        let both = [standing(0.0, &[-90.0, 0.0]), erratic];
        assert_eq!(next(&both, Yardstick { baseline: 10.0, ..YARDSTICK }), Some(1));
        assert_eq!(next(&both, YARDSTICK), None);
    }

    #[test]
    fn another_goes_on_only_if_its_trend_could_take_the_lead() {
        let goes_on = |other| next(&[standing(0.0, &[99.0, 0.0]), other], YARDSTICK).is_some();
        assert!(goes_on(standing(8.0, &[92.0])));
        assert!(!goes_on(standing(20.0, &[80.0])));
        assert!(goes_on(Standing { unjudged: 2, ..standing(20.0, &[80.0]) }));
        assert!(!goes_on(Standing { work: 1.0, next_work: 8.0, ..standing(8.0, &[92.0]) }));
        assert!(goes_on(standing(2.0, &[92.0, 6.0])));
        assert!(goes_on(standing(25.0, &[50.0, 25.0])));
        assert!(!goes_on(standing(25.0, &[70.0, 5.0])));
        assert!(!goes_on(standing(1.0, &[99.0, -3.0])));
    }

    #[test]
    fn neither_units_nor_a_large_constant_end_a_race_early() {
        for (unit, constant) in [(1e-9, 0.0), (1e9, 0.0), (1.0, 1e12), (1.0, -100.0)] {
            let [leader, baseline] = [100.0, 200.0].map(|cost| unit * cost + constant);
            let goes_on = |gain: f64| {
                next(
                    &[standing(0.0, &[unit, unit * gain])],
                    Yardstick { leader, baseline, spread: 0.0 },
                )
                .is_some()
            };
            assert!(goes_on(0.6) && !goes_on(0.0005), "{unit} {constant}");
        }
    }
}
