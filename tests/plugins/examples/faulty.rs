//! A sound model, until its `fault` parameter picks a way to go wrong.

use std::{env, fs, hint, path::PathBuf, process};

use costate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
struct Faulty {
    fault: Option<Fault>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fault {
    Panic,
    Crash,
    Exit,
    Loop,
    Hoard,
    Print,
    WrongShape,
    ReportEnvironment,
    /// Starts a process that outlasts the test, and writes its id to this file.
    Spawn(PathBuf),
    NanCostAt(f64),
    /// The cost is NaN where the level is above this.
    NanCostAbove(f64),
    JumpInAction,
    JumpInState,
    UnusedNoise,
    /// A cost so large that float32 loses the rest.
    HugeCost,
}

impl Mdp for Faulty {
    const NAME: &str = "faulty";

    fn define(&self, m: &Model) -> Result<()> {
        m.horizon(3);
        let level = m.state("level", 1.0);
        let push = m.action("push", -0.25..=0.25);
        let next = level + push + m.noise("drift", Normal::new(0.0, 0.1));
        let is_misshapen = matches!(self.fault, Some(Fault::WrongShape));
        m.next(level, if is_misshapen { next.repeat(2) } else { next });
        m.reward(-level.square());
        self.fault.as_ref().map_or(Ok(()), |fault| fault.commit(m, level, push))
    }
}

impl Fault {
    fn commit(&self, m: &Model, level: Expr, push: Expr) -> Result<()> {
        match self {
            Self::Panic => panic!("the tank burst"),
            Self::Crash => crash(),
            Self::Exit => process::exit(0),
            Self::Loop => loop {
                hint::spin_loop();
            },
            Self::Hoard => drop(hint::black_box(Vec::<u8>::with_capacity(3 << 30))),
            Self::Print => (0..100_000).for_each(|line| println!("debugging, line {line}")),
            Self::WrongShape => {}
            Self::ReportEnvironment => {
                let names: Vec<_> = env::vars().map(|(name, _)| name).collect();
                return Err(Error::new(format_args!("the environment is {names:?}")));
            }
            Self::Spawn(file) => {
                let sleeper = process::Command::new("/bin/sleep").arg("600").spawn();
                fs::write(file, sleeper.map_err(Error::new)?.id().to_string())
                    .map_err(Error::new)?;
            }
            Self::NanCostAt(date) => {
                m.cost(m.time().eq(*date).select(-1.0 - level.square(), 1.0).ln());
            }
            Self::NanCostAbove(limit) => m.cost((*limit - level).sqrt()),
            Self::JumpInAction => m.cost(push.gt(0.0).indicator()),
            Self::JumpInState => m.cost(level.gt(1.05).indicator()),
            Self::UnusedNoise => _ = m.noise("spare", Normal::standard()),
            Self::HugeCost => m.cost(1e9),
        }
        Ok(())
    }
}

#[allow(unsafe_code)]
fn crash() {
    println!("about to crash");
    // SAFETY: none. Nothing is mapped at this address, and the fault is the point.
    unsafe { std::ptr::dangling_mut::<u8>().write_volatile(0) }
}

export!(Faulty);
