//! The numbers that steer training, each with its reason. None of them knows of any one model.
//!
//! Work is counted in multiply-adds, of which one core does about 4e10 a second. Costs enter only as
//! ratios, so no number here depends on a model's units. The inner constants of an optimiser, a loss
//! or the model check stay beside their formulas.

// Budgets

/// A long launch is cut into parts of about this time, so that a cancel or a deadline is soon heard.
pub const PART_SECONDS: f64 = 0.1;
/// The share of a time budget that is kept back from the policy, for fitting its value.
pub const VALUE_TIME: f64 = 0.2;
/// The share of the time left that a pass may plan to use. The rest is for judging its result.
pub const PASS_TIME: f64 = 0.85;
/// The share that each preparation may use: the search for a constant, and the imitation of a rule.
pub const PREPARATION_TIME: f64 = 0.25;
/// Unless the user asks for more, `auto` begins no pass that takes training past this work: 90 seconds.
pub const MOST_WORK: f64 = 3.6e12;
/// The numbers that all dates' training states may take together: 720 MB.
pub const STATE_BUDGET: usize = 90_000_000;

// The race

/// The work of simulating one policy on the validation paths, and the most pairs of them. Paired
/// differences then have errors well under the tolerance.
pub const VALIDATION_WORK: f64 = 2e9;
pub const MOST_PAIRS: usize = 8192;
/// A time budget pays for at most this much of that work for each of its seconds.
pub const VALIDATION_WORK_PER_SECOND: f64 = 4e8;
/// A pass is worth following by another, twice as long, if it gained this share of the cost.
pub const TOLERANCE: f64 = 3e-3;
/// The tolerance stays within these shares of the gain over the best baseline, as the cost itself
/// may be near zero, or mostly a constant.
pub const TOLERANCE_OF_GAIN: [f64; 2] = [1e-5, 5e-3];
/// It is at least this share of the cost's deviation, beside which no user could see a smaller gain.
pub const TOLERANCE_OF_SPREAD: f64 = 5e-4;
/// After one pass, a learner may yet gain this share of what that pass did, or of the cost.
pub const FIRST_PROSPECT: f64 = 0.12;
/// While it trails, the actor-critic may do this share of the others' work.
pub const CHALLENGER_SHARE: f64 = 0.2;
/// It may do as much as they have, if it trails by under this share of what its last pass gained.
pub const CLOSING: f64 = 0.1;
/// A last pass of NNContPI may take this share of all the work before it.
pub const FINISHER_SHARE: f64 = 0.25;
/// A difference under this share of what an ordinary action changes is a tie, however sure it is.
pub const NEGLIGIBLE: f64 = 1e-3;
/// With up to this many weights over all dates, a full backward pass is under a third of [`MOST_WORK`].
pub const FEW_WEIGHTS: usize = 170_000;
/// The states per date, and the steps per network, of a backward method's trial pass.
pub const TRIAL_STATES: usize = 512;
pub const TRIAL_STEPS: usize = 16;
/// A loss that is not finite counts as this many spreads worse than one that is.
pub const RUIN: f64 = 100.0;

// Rare outcomes and dead ends

/// The tilted paths that show whether rare outcomes matter. About a fifth of them have one.
pub const PILOT_PATHS: usize = 1024;
/// At first, a requirement that is missed by the deviation of its slack costs this many deviations of
/// the total. It must outweigh all that a policy could gain by it.
pub const DEAD_END_WEIGHT: f64 = 10.0;
/// The share of that deviation that a continuous slack is to keep in hand, as a policy that is trained
/// right up to an edge will sometimes cross it.
pub const DEAD_END_MARGIN: f64 = 0.01;
/// Each new attempt multiplies the weight and the margin by these, up to the most attempts.
pub const CAUTION_GROWTH: [f64; 2] = [2.0, 3.0];
pub const MOST_CAUTION: u32 = 4;

// The baselines

/// The steps of the search for constant levels. Strides that grow by 1.3 cross six decades in them.
pub const CONSTANT_STEPS: usize = 60;
/// The steps that fit the shared network to a rule. More do not change where training ends.
pub const IMITATION_STEPS: usize = 256;

// The shared network

/// The steps of its first pass. Each later one has twice the work: in steps up to the most, and then
/// in paths, as noise is by then what holds it back.
pub const FIRST_STEPS: usize = 128;
pub const MOST_STEPS: usize = 2048;
/// The share of its first pass over which the paths grow back to date 0.
pub const LENGTHENING: f64 = 0.6;
/// They begin as this share of the horizon. On the very last dates an action with a delay is useless,
/// and a network that learnt only that would drive it to a bound at every date.
pub const SHORTEST_PATHS: f64 = 0.25;
/// The passes that it may take whatever their work, as fewer leave it unfinished on any horizon.
pub const ASSURED_PASSES: usize = 4;
/// A limit on its passes, which its work reaches long before.
pub const MOST_SHARED_PASSES: usize = 14;
/// Its batch is doubled on fewer dates than this, or the optimiser would cost more than the paths.
pub const FEW_DATES: usize = 32;
/// Beyond this many dates a batch averages so many steps that it bears up to twice the rate, and meets
/// enough kinks with a quarter of the noise.
pub const MANY_DATES: usize = 200;
/// What is left of its peak rate after each pass, and after a harmful one. A rate that falls faster
/// ends training before the weights have got where they are going.
pub const PASS_DECAY: f64 = 0.85;
pub const SETBACK_DECAY: f64 = 0.3;
/// The noise on its levels, in their own scale. It lets a gradient see a kink or a bound nearby.
pub const LEVEL_NOISE: f64 = 0.3;
/// What is left of that noise after each pass, and of the rate for each pass that it is spared.
pub const NOISE_DECAY: f64 = 0.7;
/// To refine a policy, it goes on as if it had taken this many passes. A discounted gradient
/// keeps this share for each date that it goes back.
pub const REFINING_AGE: usize = 4;
pub const GRADIENT_DISCOUNT: f64 = 0.96;
/// A choice is credited with each later cost, times this for each date between them. Longer credit
/// drowns in noise, and shorter credit puts every fixed cost off.
pub const CREDIT_DECAY: f64 = 0.9;
/// Choices are drawn at this temperature, so that they harden no faster than the levels adapt.
pub const TEMPERATURE: f64 = 2.0;
/// A gradient's norm counts up to this many times the usual one, so that one wild path does no harm.
pub const GRADIENT_CLIP: f64 = 3.0;
/// The training states of all dates together, from which its late paths start.
pub const SHARED_STATES: usize = 32_768;

// The actor-critic

/// The steps of its first pass, and the most of any. Each has twice the work of the one before.
pub const ITERATION_STEPS: [usize; 2] = [250, 4000];
/// Its most passes. The last has 4,096 walkers, whose steps must all be held in memory.
pub const ITERATION_PASSES: usize = 9;
/// The share of its first pass in which the policy waits for the critic.
pub const WARM_UP: f64 = 0.4;
/// The steps that are simulated with one policy, and the gradient steps that are then taken on them.
pub const WINDOW: usize = 16;
/// The λ of its returns. Their reach is about that window.
pub const TRACE_DECAY: f64 = 0.93;
/// The most steps of one walker, and the share of walkers that begin at date 0.
pub const LONGEST_WALK: usize = 128;
pub const FROM_THE_START: f64 = 0.5;
/// The width of the levels' perturbation as its first pass begins and ends, in their own scale. A wide
/// one sees past a dip, and a narrow one finds the best point beside a jump.
pub const PERTURBATION: [f64; 2] = [1.0, 0.2];
/// The same where a path's gradient will refine the result, so that only the strategy matters.
pub const COARSE_PERTURBATION: [f64; 2] = [2.5, 1.0];
/// The share of the slope at a bound that draws back a proposal from far beyond it. That slope is
/// noisy, and all of it would hold every proposal close to its bound.
pub const RETURN_PULL: f64 = 0.2;
/// The share of samples whose levels are trained under an option that the policy does not pick.
pub const UNDER_RIVALS: f64 = 0.25;
/// A date's mean error is shrunk towards that of all dates, as if by this many more samples.
pub const PRIOR_SAMPLES: f64 = 4.0;

// The networks of each date

/// The passes of a backward method, each of which explores [`EXPLORATION_DECAY`] as far as the last.
pub const PASSES: usize = 3;
pub const EXPLORATION_DECAY: f64 = 0.3;
/// The states in one gradient step, unless the user says otherwise.
pub const BATCH: usize = 256;
/// Networks with more inputs than this are made wider.
pub const FEW_INPUTS: usize = 16;
/// The training states that all dates and choices share, within limits per date.
pub const PRICED_STATES: usize = 400_000;
/// The steps times the weights in the first round of joint training, and the fewest steps that show
/// a gain. `auto` finishes with joint training if it can afford those.
pub const JOINT_WORK: usize = 8_000_000;
pub const FEWEST_JOINT_STEPS: usize = 64;
/// Shorter horizons than this share the same work among their dates.
pub const SHORT_HORIZON: usize = 16;
/// The most that a short horizon, or many choices, multiply a first round by.
pub const MOST_EFFORT: usize = 4;
/// The fixed proposals that each state prices, where a descent may be trapped. The policy is fitted to
/// them if they gain this share of the spread of its costs.
pub const CANDIDATES: usize = 11;
pub const LEAST_FIND: f64 = 5e-4;
/// One sample's gradient may be this many times the spread of the loss.
pub const GRADIENT_LIMIT: f64 = 100.0;
/// The most elements of the model's intermediate values that networks see. Each one widens every network's first layer.
pub const MOST_INTERMEDIATES: usize = 16;
/// Scores differ by far more than outputs of order one do.
pub const SCORE_GAIN: f64 = 4.0;
/// How much the state counts at first, where the model gives features.
pub const STATE_BESIDE_FEATURES: f64 = 0.3;
/// With more inputs than this, a cell sees too few samples to learn its slopes.
pub const MOST_SLOPES: usize = 3;
/// A value's teeth are small beside its spread, so its table takes finer steps than the layers.
pub const VALUE_GAIN: f64 = 0.1;
/// The moves of two choices at once that are tried, for each choice of the model.
pub const SWAPS_PER_CHOICE: usize = 8;
/// An option must beat the idle one by this share of the median regret, so that ties have one answer.
pub const STEADINESS: f64 = 0.01;
/// The antithetic pairs that each option is priced on, in each state.
pub const PRICING_DRAWS: usize = 2;

// Training states

/// One path in this many starts from elsewhere, so that the first dates see a spread of states.
pub const RESTART_EVERY: usize = 8;
/// More do for a finished policy, whose value's slope at the start is learnt from them alone.
pub const RESTART_EVERY_IN_USE: usize = 2;
/// One whole path in this many begins after date 0. It shares no factor with the other shares.
pub const LATE_EVERY: usize = 5;
/// One state in this many is kept from the pass before, or the policy would forget the states that
/// it has learnt to avoid.
pub const KEEP_EVERY: usize = 32;
/// Choices alone keep more. Far states cost levels their precision, but do a classifier no harm.
pub const KEEP_EVERY_FOR_CHOICES: usize = 3;
/// One state in this many is spread over the model's typical ranges.
pub const TYPICAL_EVERY: usize = 4;
/// A path's offset lasts this many dates. For longer, it would pin the path to the state's edge.
pub const OFFSET_LIFE: usize = 24;
/// The most that a level's scale shrinks by in one pass. A poor policy's spread says little.
pub const FASTEST_RESCALING: f64 = 4.0;
/// A state is crowded if it holds more than one path in this many.
pub const CROWD: usize = 4;
/// A level's scale keeps this share of its first. That of one which never varies would underflow.
pub const LEAST_SCALE: f64 = 1e-6;

// Values

/// In a target, a value counts only up to this many deviations. A network's guess at one rare state,
/// far from all that it saw, would otherwise swamp every mean before it.
pub const VALUE_REACH: f64 = 30.0;
/// The states of all dates that the served value is fitted on, and the fewest of each date.
pub const VALUE_STATES: [usize; 2] = [1 << 18, 2048];
/// A date's fit starts from the next date's, which on a long horizon is close. So its first round has
/// at most the first number over the horizon squared in steps, and at least the second.
pub const VALUE_STEPS: [usize; 2] = [1 << 17, 32];
/// A value network is trusted this many standard deviations beyond the states that it was fitted on.
pub const TRUSTED_MARGIN: f64 = 1.5;
/// A target's slope counts only up to this, in standardised units. Near an absorbing state or a pole
/// the true slope grows without limit, on a stretch too short for a network or a policy to use.
pub const STEEPEST_SLOPE: f64 = 10.0;
