//! Decisions, in the caller's process.

use std::{fs, ops::Range, path::Path, sync::Arc};

use costate_sdk::{
    Expr,
    graph::{Graph, NodeId},
    model::Role,
};
use rayon::prelude::*;

use super::{Breach, Decisions, Policy, Query, Value};
use crate::{
    Error, Result,
    dynamics::{Situation, split_actions, state_width},
    engine::cpu::{Arguments, Function},
    program::{Builder, differentiate},
    stepwise::infeasible,
};

/// A batch is shared among threads in parts of this many states.
const PART: usize = 1024;

/// A policy compiled for deciding. Any number of threads may share it.
///
/// It computes in float64 whatever the policy trained in, so actions meet their bounds exactly.
pub struct Actor {
    policy: Arc<Policy>,
    /// From a state to the action, the requirement unmet, and the breach of each foreseeable one.
    decision: Function,
    /// From a state to the cost to go and its gradient.
    value: Option<Function>,
    /// The names of the constraints that do not depend on noise.
    foreseeable: Vec<Arc<str>>,
}

impl Actor {
    /// Compiles a policy. It reads the policy's weights in place.
    pub fn new(policy: Arc<Policy>) -> Result<Self> {
        let model = &policy.model;
        let noisy = model.graph.reached_from(|slot| matches!(model.inputs[slot], Role::Noise(_)));
        let (foreseeable, breaches): (_, Vec<NodeId>) = (model.constraints.iter())
            .filter(|constraint| !noisy[constraint.breach.index()])
            .map(|constraint| (Arc::from(&*constraint.name), constraint.breach))
            .unzip();
        let decision = compile_decision(&policy, &breaches)?;
        let value = policy.value.as_ref().map(|value| compile_value(&policy, value)).transpose()?;
        Ok(Self { policy, decision, value, foreseeable })
    }

    /// Reads a policy's file, such as `lq/1.policy` of a store, and compiles it.
    pub fn open(file: impl AsRef<Path>) -> Result<Self> {
        let shown = file.as_ref().display();
        let bytes = fs::read(&file)
            .map_err(|error| Error::invalid("policy", format!("cannot read {shown}: {error}")))?;
        let policy = Policy::from_bytes(&bytes)
            .map_err(|error| Error::Corrupt(format!("{shown} cannot be used: {error}")))?;
        Self::new(policy.into())
    }

    /// The policy.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Roughly the memory that it holds, with its policy.
    pub fn bytes(&self) -> usize {
        let Policy { model, decision, weights, value, coverage, .. } = &*self.policy;
        let banks = [weights, &coverage.ranges].into_iter().chain(value.iter().map(|v| &v.weights));
        let graphs = [&model.graph, &decision.graph].into_iter();
        (banks.map(|bank| size_of_val(&bank.values[..])))
            .chain(graphs.chain(value.iter().map(|value| &value.graph)).map(graph_bytes))
            .chain([&self.decision].into_iter().chain(&self.value).map(Function::bytes))
            .sum()
    }

    /// Roughly the arithmetic operations that one state takes.
    pub fn work(&self, with_value: bool) -> usize {
        let value = self.value.as_ref().filter(|_| with_value);
        self.decision.work() + value.map_or(0, Function::work)
    }

    /// The decisions at `step` for `count` states, which lie end to end. It is short for
    /// [`decide`](Self::decide) on a model with no context.
    pub fn act(&self, step: usize, states: &[f64], count: usize) -> Result<Decisions> {
        let mut decisions = Decisions::default();
        self.decide(Query { count, ..Query::new(step, states) }, &mut decisions)?;
        Ok(decisions)
    }

    /// Replaces `decisions` with the answer to a query. After an error they are empty.
    ///
    /// A single state takes no lock, and allocates nothing once this thread has had such an answer
    /// in these `decisions`. A large batch is spread over the current `rayon` pool.
    pub fn decide(&self, query: Query, decisions: &mut Decisions) -> Result<()> {
        decisions.reset(self.foreseeable.len());
        self.policy.check_step("step", query.step)?;
        let vector = query.vectors(&self.policy.model).map_err(|e| self.policy.with_duty(e))?;
        if query.count <= PART {
            let outcome = self.decide_part(query, &vector, 0..query.count, decisions);
            return outcome.inspect_err(|_| decisions.reset(0));
        }
        let parts = (0..query.count).into_par_iter().step_by(PART).map(|first| {
            let (range, mut part) = (first..query.count.min(first + PART), Decisions::default());
            self.decide_part(query, &vector, range, &mut part).map(|()| part)
        });
        // Every part is finished, so that the error is that of the first bad state.
        decisions.extend(parts.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?);
        Ok(())
    }

    fn decide_part<'a>(
        &self,
        Query { step: date, with_value, .. }: Query,
        vector: &impl Fn(usize) -> [&'a [f64]; 2],
        range: Range<usize>,
        decisions: &mut Decisions,
    ) -> Result<()> {
        let Policy { model, weights, coverage, .. } = &*self.policy;
        let input = |index| {
            let [state, context] = vector(index);
            // Programs carry one zero for a model with no state.
            let filler = (state.is_empty() && context.is_empty()).then_some(0.0);
            state.iter().chain(context).copied().chain(filler)
        };
        decisions.actions.reserve(range.len() * model.action_len());
        let arguments = Arguments { date, banks: &[weights.at(date)], input };
        self.decision.call(&arguments, range.clone(), |index, output| {
            self.record(date, index, vector(index), output, decisions)
        })?;
        decisions
            .outside
            .extend(range.clone().filter(|&index| !coverage.contains(date, vector(index))));
        if !with_value {
            return Ok(());
        }

        let (function, value) =
            self.value.as_ref().zip(self.policy.value.as_ref()).ok_or_else(no_value)?;
        let arguments = Arguments { date, banks: &[value.weights.at(date)], input };
        function.call(&arguments, range, |index, costs| {
            let gradient = &costs[1..][..vector(index)[0].len()];
            decisions.values.push(model.sense.report(costs[0]));
            decisions.gradients.extend(gradient.iter().map(|&cost| model.sense.report(cost)));
            Ok(())
        })
    }

    /// Adds the decision's output for the state at `index`, if it is an action that can be taken.
    fn record(
        &self,
        date: usize,
        index: usize,
        vector: [&[f64]; 2],
        output: &[f64],
        decisions: &mut Decisions,
    ) -> Result<()> {
        let model = &self.policy.model;
        let (action, rest) = output.split_at(output.len() - 1 - self.foreseeable.len());
        if let Some(requirement) = (rest[0] as usize).checked_sub(1) {
            return Err(infeasible(model, date, &vector.concat(), requirement));
        }
        if let Some(at) = action.iter().position(|action| !action.is_finite()) {
            let name = &model.action_names()[at];
            let message =
                format!("state {index} is outside the model's domain: `{name}` is not finite");
            return Err(Error::invalid("states", message));
        }
        decisions.actions.extend(action);
        for (name, &amount) in self.foreseeable.iter().zip(&rest[1..]) {
            if amount > 0.0 {
                decisions.breaches.push(Breach { state: index, constraint: name.clone(), amount });
            }
        }
        Ok(())
    }
}

fn compile_decision(policy: &Policy, breaches: &[NodeId]) -> Result<Function> {
    let Policy { model, decision, weights, .. } = policy;
    let program = Builder::new(&[weights.bank()], state_width(model)).function(|scope| {
        let now = Situation::of_input(model, scope);
        let action = decision.action(now);
        let breaches = now.call(breaches, &split_actions(model, action), &[]);
        Expr::concat([action, now.unmet(action)].into_iter().chain(breaches))
    })?;
    Ok(Function::new(&program))
}

fn compile_value(Policy { model, .. }: &Policy, value: &Value) -> Result<Function> {
    let program = Builder::new(&[value.weights.bank()], state_width(model)).function(|scope| {
        let now = Situation::of_input(model, scope);
        let cost = value.at(now);
        Expr::concat([cost, differentiate(&[(cost, 1.0.into())], &[now.state], None).inputs[0]])
    })?;
    Ok(Function::new(&program))
}

fn no_value() -> Error {
    let message = "this policy has no estimate of its value, as its training could not fit one, or \
                   ran out of time: evaluate it from the state, or train it again";
    Error::Unsupported(message.to_owned())
}

fn graph_bytes(graph: &Graph) -> usize {
    let tables = graph.tables.iter().map(|table| size_of_val(&table.values[..]));
    size_of_val(&graph.nodes[..]) + tables.sum::<usize>()
}
