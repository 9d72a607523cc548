//! Runs one test body for each named algorithm, on each engine.

use std::ops::ControlFlow::Continue;

use costate::{
    engine::{Device, Hardware},
    evaluate::{Estimate, Query, evaluate},
    policy::Policy,
    solver::{Algorithm, train},
};
use costate_sdk::Definition;

use crate::{assert_near, using};

/// An algorithm with its default settings, and the device that trains and evaluates.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub algorithm: Algorithm,
    pub device: Device,
}

impl Method {
    pub fn try_solve(self, model: &Definition) -> costate::Result<Policy> {
        train(model, &using(self.algorithm), self.hardware(), &mut |_| Continue(()))
    }

    #[track_caller]
    pub fn solve(self, model: &Definition) -> Policy {
        self.try_solve(model).unwrap()
    }

    pub fn estimate(self, policy: &Policy, query: &Query) -> costate::Result<Estimate> {
        evaluate(policy, query, self.hardware(), &mut |_| Continue(()))
    }

    #[track_caller]
    pub fn value(self, policy: &Policy) -> Estimate {
        self.estimate(policy, &Query { paths: 400_000, ..Query::default() }).unwrap()
    }

    /// Trains a policy whose value must be within `tolerance` and sampling error of `optimum`.
    #[track_caller]
    pub fn reach(self, model: &Definition, optimum: f64, tolerance: f64) -> Policy {
        let policy = self.solve(model);
        let Estimate { mean, std_error, .. } = self.value(&policy);
        assert_near(mean, optimum, tolerance + 3.0 * std_error);
        policy
    }

    fn hardware(self) -> Hardware {
        Hardware { device: self.device, threads: None }
    }
}

/// Makes tests of functions that take a [`Method`]: by default, one for each named algorithm. The
/// full suite adds `auto`, and libtorch. Of a `slow` one, the quick suite has Hybrid-Now alone.
macro_rules! test_methods {
    ($($test:ident),* $(,)?) => {$(
        test_methods!($test: nncontpi Nncontpi, hybrid_now HybridNow, hybrid_laterq HybridLaterq);
    )*};
    (slow $test:ident) => {
        test_methods!($test:
            #[ignore = "slow"] nncontpi Nncontpi,
            hybrid_now HybridNow,
            #[ignore = "slow"] hybrid_laterq HybridLaterq
        );
    };
    ($test:ident: $($(#[$mark:meta])? $name:ident $algorithm:ident),*) => {
        mod $test {
            use costate::solver::Algorithm;

            use crate::methods::Method;

            $(#[test]
            $(#[$mark])?
            fn $name() {
                super::$test(Method { algorithm: Algorithm::$algorithm, device: crate::device() });
            })*

            #[test]
            #[ignore = "repeats the named algorithms that it is made of"]
            fn auto() {
                super::$test(Method { algorithm: Algorithm::Auto, device: crate::device() });
            }

            #[cfg(feature = "torch")]
            #[test]
            #[ignore = "libtorch is slow on small networks"]
            fn libtorch() {
                for algorithm in [$(Algorithm::$algorithm),*] {
                    super::$test(Method { algorithm, device: costate::engine::Device::TorchCpu });
                }
            }
        }
    };
}

/// Like [`test_methods`], for the two algorithms that have value networks.
macro_rules! test_hybrids {
    ($($test:ident),* $(,)?) => {$(
        test_methods!($test: hybrid_now HybridNow, hybrid_laterq HybridLaterq);
    )*};
}

pub(crate) use {test_hybrids, test_methods};
