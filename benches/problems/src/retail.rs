//! Stocking shops over eight weeks, in cases of six. All were written for Costate, and their data
//! are synthetic.

use costate_sdk::prelude::*;

const DAYS: usize = 56;
const STORES: usize = 20;

/// Each weekday's demand, as a share of the mean.
const WEEK: [f64; 7] = [0.7, 0.7, 0.8, 0.9, 1.3, 1.7, 0.9];

/// A depot buys cases and sends them to 20 stores, on one truck of 30 cases that costs 40 a trip.
/// Cases may be split.
pub fn replenishment(m: &Model) {
    Chain::with_split_cases(m);
}

/// [`replenishment`], with a tuned rule declared.
pub fn replenishment_rule(m: &Model) {
    m.rule("base-stock", Chain::with_split_cases(m).base_stock(m));
}

/// [`replenishment`] in whole cases, of which a store takes at most ten a day.
pub fn replenishment_whole(m: &Model) {
    let chain = Chain::new(m);
    let mut room = chain.truck_room();
    let mut sent = Vec::new();
    for store in 0..STORES {
        let cases = m.whole(&format!("sent{store}"), (0.0, room.min(10.0)));
        room -= cases;
        sent.push(cases);
    }
    chain.step(m, Expr::concat(sent), m.whole("bought", 0.0..=chain.most_bought()));
}

/// One policy for a catalogue of items, whose mean demand is a context. An order has at most `most`
/// cases.
pub fn catalogue(m: &Model, most: f64) {
    m.horizon(DAYS);
    let mean = m.context("mean", 0.3..=6.0);
    let stock = m.state("stock", (5.0 * mean).round() + 2.0);
    let transit = m.state("transit", 0.0);
    let cases = m.whole("cases", 0.0..=most);
    let demand = demand(m, mean);
    m.next(stock, (stock - demand).max(0.0) + transit);
    m.next(transit, 6.0 * cases);
    m.cost(0.1 * (stock - demand).max(0.0) + 4.0 * (demand - stock).max(0.0));
}

/// What the replenishment cases share. Stores count in units, and the depot in cases.
struct Chain {
    /// Each store's mean daily demand.
    means: Vec<f64>,
    /// The cases that all stores sell on a mean day.
    flow: f64,
    stock: Expr,
    transit: Expr,
    depot: Expr,
    pipeline: Expr,
    /// Whether the truck leaves.
    goes: Expr,
}

impl Chain {
    /// Declares the states, and the truck's switch.
    fn new(m: &Model) -> Self {
        m.horizon(DAYS);
        let means: Vec<f64> = (0..STORES).map(|i| 0.5 * 12f64.powf(i as f64 / 19.0)).collect();
        let flow = means.iter().sum::<f64>() / 6.0;
        Self {
            stock: m.state("stock", (5.0 * Expr::from(&means[..])).round() + 2.0),
            transit: m.state("transit", [0.0; STORES]),
            depot: m.state("depot", 4.0 * flow.round()),
            pipeline: m.state("pipeline", [flow.round(); 3]),
            goes: m.switch("truck"),
            means,
            flow,
        }
    }

    /// Declares the whole model, with real amounts sent and bought.
    fn with_split_cases(m: &Model) -> Self {
        let chain = Self::new(m);
        let sent = m.shares_up_to("sent", STORES, chain.truck_room());
        chain.step(m, sent, m.action("bought", 0.0..=chain.most_bought()));
        chain
    }

    fn truck_room(&self) -> Expr {
        self.goes * self.depot.min(30.0)
    }

    fn most_bought(&self) -> f64 {
        5.0 * self.flow.round()
    }

    /// Declares the demand, the dynamics and the cost.
    fn step(&self, m: &Model, sent: Expr, bought: Expr) {
        let Self { stock, transit, depot, pipeline, goes, .. } = *self;
        let demand = demand(m, Expr::from(&self.means[..]));
        let (left, kept) = ((stock - demand).max(0.0), (depot - sent.sum()).max(0.0));
        m.next(stock, left + transit);
        m.next(transit, 6.0 * sent);
        m.next(depot, kept + pipeline.at(0));
        m.next(pipeline, Expr::from([pipeline.at(1), pipeline.at(2), bought]));
        let at_stores = 0.1 * left.sum() + 4.0 * (demand - stock).max(0.0).sum();
        m.cost(at_stores + 0.18 * kept + 40.0 * goes);
    }

    /// The action of a rule with seasonal order-up-to levels, a least load for the truck, and an
    /// echelon base stock for the depot. Its four numbers are tuned.
    fn base_stock(&self, m: &Model) -> Expr {
        let Self { stock, transit, depot, pipeline, flow, .. } = *self;
        let (cover, safety, least_load, echelon) = (3.908, 2.722, 21.29, 30.69);
        let season = |t: usize| if t < DAYS { WEEK[t % 7] } else { 0.0 };
        let level = |t: usize, mean: f64| {
            let due = (0..8).map(|k| mean * season(t + k) * (cover - k as f64).clamp(0.0, 1.0));
            due.clone().sum::<f64>() + safety * due.map(|d| d + d * d).sum::<f64>().sqrt()
        };
        let levels = |t| self.means.iter().map(|&mean| level(t, mean)).collect::<Vec<_>>();
        let levels = Table::from_rows((0..DAYS).map(levels));
        let need = (levels.at(m.time()) - stock - transit).max(0.0) / 6.0;
        let most = depot.min(30.0);
        let is_worth_a_trip = need.round().sum().min(most).ge(least_load);
        let leaves = (is_worth_a_trip & m.time().lt(DAYS as f64 - 2.0)).indicator();

        let target = |t: usize| {
            if t + 6 < DAYS { flow * (t..t + 9).map(season).sum::<f64>() + echelon } else { 0.0 }
        };
        let position = depot + pipeline.sum() + (stock + transit).sum() / 6.0;
        let targets = m.series((0..DAYS).map(target).collect::<Vec<_>>());
        let bought = (targets - position).clamp(0.0, self.most_bought());
        Expr::concat([leaves, leaves * need * (most / need.sum().max(1e-9)).min(1.0), bought])
    }
}

/// Geometric demands whose means follow the week. Each is the floor of an exponential.
fn demand(m: &Model, mean: Expr) -> Expr {
    let today = mean * m.series((0..DAYS).map(|t| WEEK[t % 7]).collect::<Vec<_>>());
    (m.noises("wait", today.len(), Exponential::with_mean(1.0)) / (1.0 + 1.0 / today).ln()).floor()
}
