//! Starts the shared network from one of the model's rules, by fitting it to the rule's actions.

use costate_sdk::Expr;

use super::{
    descent::{Descent, Learner},
    network::SharedNetwork,
};
use crate::{
    Result,
    dynamics::{Form, Mode, Situation, state_width},
    engine::Runner,
    program::{Builder, Storage, Variate},
    solver::{
        Decider,
        baselines::Baseline,
        controller::Weights,
        explore::Explorer,
        fit::{LIMIT, banks},
        job::Job,
        tuning::{BATCH, IMITATION_STEPS, SHARED_STATES},
    },
    statistics::{Samples, Scaling},
    stepwise::Nudge,
};

/// Each date's weights for acting much as `rule` does, around its own paths.
pub fn imitate<'a>(job: &'a Job<'a>, rule: &Baseline, actions: &Scaling) -> Result<Weights> {
    let (model, network) = (job.model, SharedNetwork::new(job)?);
    let mut explorer = Explorer::new(job, &rule.decider, actions.clone())?;
    explorer.resume_after(1);
    explorer.gather(&rule.result.weights, job.plan.shared_states(model))?;
    let rows = examples(job, &explorer);

    let storage = Storage::shared(network.controller.weight_count());
    let program = Builder::new(&banks(storage, &[]), rows.width)
        .gradient(|scope| loss(job, &network, rule, Situation::of_dated_input(model, scope)))?;
    let mut runner = job.load(&program)?;
    runner.set_inputs(&rows.values)?;
    runner.set_weights(LIMIT, 0, &[f64::INFINITY])?;
    let (start, _) = network.start(&explorer, None)?;
    let mut learner =
        Learner::new(job, network.controller.trainee(actions), &mut runner, (BATCH, 1));
    let fitted = Descent { job, steps: IMITATION_STEPS, rate: job.plan.rate }
        .run(start, |weights, step| {
            learner.step(weights, &step.launch(0..1, BATCH), &step.update)
        })?;
    let mut weights = vec![Vec::new(); model.horizon];
    network.fold(&fitted, &mut weights);
    Ok(weights)
}

/// Rows of a state and its date, drawn from all dates.
fn examples(job: &Job, explorer: &Explorer) -> Samples {
    let mut rows = Samples { width: state_width(job.model) + 1, values: Vec::new() };
    for dice in Samples::random(job.draw(), Variate::Uniform, SHARED_STATES, 2).rows() {
        let date = (dice[0] * job.model.horizon as f64) as usize;
        let states = explorer.states(date);
        rows.values.extend(
            states.rows().nth((dice[1] * states.count() as f64) as usize).into_iter().flatten(),
        );
        rows.values.push(date as f64);
    }
    rows
}

/// The levels' absolute errors under the rule's own options, plus the cross-entropy of those.
fn loss(job: &Job, network: &SharedNetwork, rule: &Baseline, now: Situation) -> Expr {
    let (survey, controller, inputs) = (&job.plan.survey, &network.controller, network.inputs(now));
    let wanted = rule.decider.decide(now, Nudge::none(), Mode::Relaxed);
    let (mut nudge, mut entropy) = (Nudge::none(), Expr::from(0.0));
    if !wanted.picked.is_empty() {
        let (picked, scores) = (Expr::concat(wanted.picked), controller.scores(inputs));
        let totals = survey.map.choices().into_iter().map(|own| scores.slice(own).log_sum_exp());
        (nudge.scores, entropy) =
            (Nudge::FORCE * picked, totals.sum::<Expr>() - scores.dot(picked));
    }
    let error = controller.decide_on(inputs, now, nudge, Mode::Trained).action - wanted.action;
    // The scale of a level with an open bound is that of its logarithm.
    let is_direct = |form| f64::from(!matches!(form, Form::Level { open } if open != [false; 2]));
    let is_direct: Vec<f64> = survey.map.by_element(job.model).into_iter().map(is_direct).collect();
    let unit = Expr::from(is_direct).gt(0.0).select(1.0, wanted.action.abs().max(1e-30));
    (error / (unit * &survey.actions.scale[..])).abs().sum() + entropy
}
