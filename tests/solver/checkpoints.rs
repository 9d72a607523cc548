//! A training that is cut off and resumed gives the same policy, and repeats no finished work.

use std::ops::ControlFlow::{Break, Continue};

use costate::{
    Error,
    engine::{Device, Hardware},
    policy::{Origin, Policy},
    risk::Risk,
    solver::{Algorithm, Checkpoint, Prior, Settings, WarmStart, train_from},
};
use costate_models::{GasStorage, Lq};
use costate_sdk::{Definition, prelude::*};

use crate::{NAMED, choices::battery};

/// Only this engine promises that a seed fixes the result.
const HARDWARE: Hardware = Hardware { device: Device::Cpu, threads: None };

struct Training {
    model: Definition,
    settings: Settings,
    start: Option<WarmStart>,
}

struct Run {
    /// There is none if it was cut off.
    policy: Option<Policy>,
    /// One part of a checkpoint for each round of steps that it computed.
    rounds: Vec<Vec<u8>>,
}

impl Training {
    fn of(model: Definition, settings: Settings) -> Self {
        let settings = Settings { widths: Some(vec![8]), batch: Some(32), ..settings };
        Self { model, settings, start: None }
    }

    /// Resumes from `saved`, and stops once it has computed so many `rounds`.
    fn run(&self, saved: &[Vec<u8>], most_rounds: usize) -> Run {
        let (checkpoint, mut rounds) = (Checkpoint::default(), Vec::new());
        saved.iter().for_each(|part| checkpoint.restore_part(part).unwrap());
        let prior = Prior { start: self.start.as_ref(), checkpoint: Some(&checkpoint) };
        let outcome = train_from(prior, &self.model, &self.settings, HARDWARE, &mut |_| {
            rounds.extend(checkpoint.take_part());
            if rounds.len() < most_rounds { Continue(()) } else { Break(()) }
        });
        rounds.extend(checkpoint.take_part());
        let is_cut = matches!(outcome, Err(Error::Cancelled));
        Run { policy: (!is_cut).then(|| outcome.unwrap()), rounds }
    }

    fn without_checkpoint(&self) -> Policy {
        let prior = Prior { start: self.start.as_ref(), checkpoint: None };
        train_from(prior, &self.model, &self.settings, HARDWARE, &mut |_| Continue(())).unwrap()
    }

    /// Cuts it after the first round and at several more, and resumes it from each cut to the next.
    #[track_caller]
    fn assert_resumes(&self) {
        let (unbroken, expected) = (self.run(&[], usize::MAX), self.without_checkpoint());
        let (count, mut saved) = (unbroken.rounds.len(), Vec::new());
        unbroken.assert_gives(&expected);
        for cut in [1, count / 3, count / 2, count - 1] {
            let run = self.run(&saved, (cut - saved.len()).max(1));
            assert!(run.policy.is_none(), "it was not cut off at round {cut} of {count}");
            saved.extend(run.rounds);
        }
        let last = self.run(&saved, usize::MAX);
        last.assert_gives(&expected);
        saved.extend(last.rounds);
        assert!(saved == unbroken.rounds, "{} rounds in place of {count}", saved.len());
    }
}

impl Run {
    #[track_caller]
    fn assert_gives(&self, expected: &Policy) {
        let is_same = self.policy.as_ref().unwrap().to_bytes() == expected.to_bytes();
        assert!(is_same, "another policy than {}'s", expected.provenance.algorithm);
    }
}

fn lq(start: f64) -> Definition {
    Lq { dim: 2, start, horizon: 3 }.trace().unwrap()
}

#[test]
fn every_algorithm_resumes() {
    for algorithm in [Algorithm::Auto, Algorithm::Joint].into_iter().chain(NAMED) {
        Training::of(lq(1.0), Settings { algorithm, ..Settings::default() }).assert_resumes();
    }
}

#[test]
fn choices_resume() {
    let quick = Settings { max_steps: Some(200), ..Settings::default() };
    for algorithm in NAMED {
        Training::of(battery(1.0, 1.0), Settings { algorithm, ..quick.clone() }).assert_resumes();
    }
    let storage = GasStorage { horizon: 4, ..GasStorage::default() };
    Training::of(storage.trace().unwrap(), quick).assert_resumes();
}

#[test]
fn a_risk_resumes() {
    for risk in [Risk::Cvar(0.8), Risk::Entropic(0.1)].map(Some) {
        let settings = Settings { risk, max_steps: Some(100), ..Settings::default() };
        Training::of(lq(1.0), settings).assert_resumes();
    }
}

#[test]
fn a_warm_start_resumes() {
    let policy = Training::of(lq(1.0), Settings::default()).without_checkpoint().into();
    let start = Some(WarmStart { policy, origin: Origin { policy: "old:1".into(), shift: 1 } });
    Training { start, ..Training::of(lq(1.5), Settings::default()) }.assert_resumes();
}

#[test]
fn capped_norms_resume() {
    let (inner_norm, outer_norm) = (Some(0.7), Some(1.5));
    let settings = Settings { inner_norm, outer_norm, ..Settings::default() };
    Training::of(lq(1.0), settings).assert_resumes();
}

#[test]
fn a_damaged_part_costs_only_its_own_work() {
    let training = Training::of(lq(1.0), Settings::default());
    let Run { policy, rounds } = training.run(&[], usize::MAX);
    let (expected, replay) = (policy.unwrap(), training.run(&rounds, usize::MAX));
    replay.assert_gives(&expected);
    assert!(replay.rounds.is_empty());

    for lost in [0, 1, rounds.len() / 2, rounds.len() - 1] {
        let mut saved = rounds.clone();
        let mut part = saved.remove(lost);
        *part.last_mut().unwrap() ^= 1;
        assert!(matches!(Checkpoint::default().restore_part(&part), Err(Error::Corrupt(_))));
        let run = training.run(&saved, usize::MAX);
        run.assert_gives(&expected);
        // None is repeated if a later round of the same fit was saved.
        assert!(run.rounds.is_empty() || run.rounds == rounds[lost..=lost]);
    }
}

#[test]
fn another_trainings_checkpoint_changes_nothing() {
    let foreign = Training::of(lq(1.0), Settings::default()).run(&[], usize::MAX).rounds;
    let training = Training::of(lq(1.5), Settings::default());
    training.run(&foreign, usize::MAX).assert_gives(&training.without_checkpoint());
}
