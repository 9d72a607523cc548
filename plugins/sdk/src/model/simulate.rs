//! Runs a model on plain numbers, so that its author can test it.

use super::{Definition, Role, Sense};
use crate::{Result, ensure, graph::NodeId};

/// The outcome of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The next state.
    pub next: Vec<f64>,
    /// The step's cost, which is minus its reward.
    pub cost: f64,
    /// Whether the episode ends here.
    pub stops: bool,
    /// Whether the action meets every requirement.
    pub feasible: bool,
    /// How far each constraint is broken.
    pub breaches: Vec<f64>,
}

impl Step {
    /// The step's reward, which is minus its cost.
    pub fn reward(&self) -> f64 {
        Sense::Reward.report(self.cost)
    }
}

impl Definition {
    /// The state at date 0, without the context, unless it is random or depends on a context.
    pub fn start(&self) -> Option<Vec<f64>> {
        let start = gather(&self.constants(), self.true_states().iter().map(|state| state.start));
        (start.len() == self.true_state_len()).then_some(start)
    }

    /// One step with the given action and noise. Each vector is in the order of declaration.
    /// A context that is not [`given`](Self::given) follows the state, here and in the next one.
    pub fn step(&self, date: usize, state: &[f64], action: &[f64], noise: &[f64]) -> Result<Step> {
        let values = self.interpret(date, state, Some(action), Some(noise))?;
        let next = gather(&values, self.states.iter().map(|state| state.next));
        let scalar = |id: NodeId| values[id.index()][0];
        Ok(Step {
            next,
            cost: scalar(self.cost),
            stops: self.stop.is_some_and(|stop| scalar(stop) != 0.0),
            feasible: self.requirements.iter().all(|requirement| scalar(requirement.met) != 0.0),
            breaches: self.constraints.iter().map(|constraint| scalar(constraint.breach)).collect(),
        })
    }

    /// The cost of ending in `state`, which is minus its reward.
    pub fn terminal(&self, state: &[f64]) -> Result<f64> {
        Ok(self.interpret(self.horizon, state, None, None)?[self.terminal_cost.index()][0])
    }

    /// The value of every node. An action or noise that is not given is NaN.
    pub fn interpret(
        &self,
        date: usize,
        state: &[f64],
        action: Option<&[f64]>,
        noise: Option<&[f64]>,
    ) -> Result<Vec<Vec<f64>>> {
        self.check_state_len(state.len())?;
        let states = split("state", Some(state), self.states.iter().map(|v| v.len))?;
        let actions = split("action", action, self.actions.iter().map(|v| v.len))?;
        let noises = split("noise", noise, self.noises.iter().map(|v| v.len))?;
        let draws = split("draw", None, self.draws.iter().map(|v| v.len))?;
        let time = [date as f64];
        let inputs = self.inputs.iter().map(|role| match *role {
            Role::Time => &time[..],
            Role::State(i) => &states[i],
            Role::Action(i) => &actions[i],
            Role::Noise(i) => &noises[i],
            Role::Draw(i) => &draws[i],
        });
        Ok(self.graph.interpret(&inputs.collect::<Vec<_>>(), &[]))
    }

    /// The value of each node that depends on no input, and an empty vector for the others.
    pub fn constants(&self) -> Vec<Vec<f64>> {
        self.graph.constants()
    }

    fn check_state_len(&self, actual: usize) -> Result<()> {
        let (len, contexts) = (self.state_len(), self.contexts());
        let names = || contexts.iter().map(|c| &*c.name).collect::<Vec<_>>().join("`, `");
        ensure!(
            contexts.is_empty() || actual == len,
            "the state and context `{}` have {len} elements, not {actual}: fix a context with \
             `given`, or put it after the state",
            names()
        );
        Ok(())
    }
}

fn gather(values: &[Vec<f64>], nodes: impl Iterator<Item = NodeId>) -> Vec<f64> {
    nodes.flat_map(|node| &values[node.index()]).copied().collect()
}

fn split(
    kind: &str,
    whole: Option<&[f64]>,
    lens: impl Iterator<Item = usize> + Clone,
) -> Result<Vec<Vec<f64>>> {
    let Some(whole) = whole else { return Ok(lens.map(|len| vec![f64::NAN; len]).collect()) };
    let len: usize = lens.clone().sum();
    ensure!(whole.len() == len, "the {kind} has {len} elements, not {}", whole.len());
    let mut values = whole.iter().copied();
    Ok(lens.map(|len| values.by_ref().take(len).collect()).collect())
}
