//! Monthly planning of Brazil's hydro-thermal system, in four regions.
//!
//! From Shapiro and others, 2013, with the data of lingquant/msppy. Here each region's plants form
//! one merit order, surplus power is free to waste, and the tiny costs of exchange and spill are
//! left out.

use costate_sdk::prelude::*;
use serde::Deserialize;

/// How next month's inflows arise.
#[derive(Clone, Copy)]
pub enum Inflows {
    /// That month of one of 82 past years, drawn afresh at each date.
    Historical,
    /// A periodic autoregression with lognormal shocks.
    Autoregressive,
}

/// Lists of four are by region, and lists of twelve by month.
#[derive(Deserialize)]
struct System {
    storage_max: Vec<f64>,
    storage_start: Vec<f64>,
    turbine_max: Vec<f64>,
    inflow_start_iid: Vec<f64>,
    inflow_start_ar: Vec<f64>,
    demand: Vec<Vec<f64>>,
    #[serde(rename = "thermal_min_max_cost")]
    plants: Vec<Vec<Plant>>,
    #[serde(rename = "deficit_cost_depth")]
    deficits: Vec<Tier>,
    history: Vec<Vec<Vec<f64>>>,
    mu: Vec<Vec<f64>>,
    gamma: Vec<Vec<f64>>,
    sigma: Vec<Vec<Vec<f64>>>,
}

/// A thermal plant's range of output, and its cost per unit.
#[derive(Clone, Copy, Deserialize)]
struct Plant {
    least: f64,
    most: f64,
    price: f64,
}

/// The cost per unit of unmet demand, for a further share `depth` of the demand.
#[derive(Deserialize)]
struct Tier {
    price: f64,
    depth: f64,
}

/// Each month, choose the exchanges between regions and the water to turbine in each.
pub fn hydro(m: &Model, horizon: usize, inflows: Inflows) {
    let system: System =
        serde_json::from_str(include_str!("../data/hydro.json")).expect("the data are valid");
    let first_inflow = match inflows {
        Inflows::Historical => &system.inflow_start_iid,
        Inflows::Autoregressive => &system.inflow_start_ar,
    };
    m.horizon(horizon);
    m.discount(0.9906);
    let storage = m.state("storage", &system.storage_start[..]);
    let inflow = m.state("inflow", &first_inflow[..]);
    let imports = imports(m);
    let demand = Table::from_rows(&system.demand).at(month(m, 0.0));
    let must_run: Vec<f64> =
        system.plants.iter().map(|plants| plants.iter().map(|plant| plant.least).sum()).collect();
    let room = (demand - imports - &must_run[..]).max(0.0);
    let most = (storage + inflow).min(&system.turbine_max[..]).min(room);
    let turbined = m.actions("turbined", 4, (0.0, most));
    for (region, plants) in system.plants.iter().enumerate() {
        let (outputs, costs) = merit_order(plants);
        let needed = (room - turbined).at(region);
        m.cost(Curve::new(&outputs, &costs).at(needed));
        let (mut short, mut paid) = (needed - outputs[outputs.len() - 1], 0.0);
        for tier in &system.deficits {
            m.cost((tier.price - paid) * short.max(0.0));
            (short, paid) = (short - tier.depth * demand.at(region), tier.price);
        }
    }
    m.next(storage, (storage + inflow - turbined).min(&system.storage_max[..]));
    let next_inflow = match inflows {
        Inflows::Historical => historical_inflow(m, &system),
        Inflows::Autoregressive => autoregressive_inflow(m, &system, inflow),
    };
    m.next(inflow, next_inflow);
}

/// The month of the year, from 0, so many dates ahead.
fn month(m: &Model, ahead: f64) -> Expr {
    m.time() + ahead - 12.0 * ((m.time() + ahead + 0.5) / 12.0).floor()
}

/// Declares the exchanges, and gives each region's net import.
fn imports(m: &Model) -> Expr {
    let flow = m.actions("flow", 3, ([-5625.0, -600.0, -4000.0], [7379.0, 1000.0, 3154.0]));
    let north = m.action("north", ((-3053.0 - flow.at(2)).max(-2236.0), 3951.0));
    Expr::concat([
        flow.at(2) - flow.at(0) - flow.at(1),
        flow.at(0),
        flow.at(1) + north,
        -flow.at(2) - north,
    ])
}

/// The knots of a region's thermal cost: outputs beyond what must run, and their whole costs.
fn merit_order(plants: &[Plant]) -> (Vec<f64>, Vec<f64>) {
    let mut flexible: Vec<Plant> =
        plants.iter().copied().filter(|plant| plant.most > plant.least).collect();
    flexible.sort_by(|a, b| a.price.total_cmp(&b.price));
    let mut output = 0.0;
    let mut cost: f64 = plants.iter().map(|plant| plant.least * plant.price).sum();
    let mut knots = vec![(output, cost)];
    for Plant { least, most, price } in flexible {
        output = output + most - least;
        cost += (most - least) * price;
        knots.push((output, cost));
    }
    knots.into_iter().unzip()
}

fn historical_inflow(m: &Model, system: &System) -> Expr {
    let year = m.noise("year", Categorical::new([1.0; 82]));
    Table::from_rows(system.history.concat()).at(82.0 * month(m, 1.0) + year)
}

fn autoregressive_inflow(m: &Model, system: &System, inflow: Expr) -> Expr {
    let z = m.noises("z", 4, Normal::standard());
    let roots: Vec<_> = system.sigma.iter().map(|covariance| cholesky(covariance)).collect();
    let shock = Expr::concat((0..4).map(|region| {
        Table::from_rows(roots.iter().map(|root| &root[region])).at(month(m, 0.0)).dot(z)
    }));
    let gamma = Table::from_rows(&system.gamma).at(month(m, 0.0));
    let mu = Table::from_rows(&system.mu);
    shock.exp() * mu.at(month(m, 0.0)) * (1.0 - gamma + gamma * inflow / mu.at(month(m, 11.0)))
}

/// The lower triangular root of a positive definite matrix.
fn cholesky(matrix: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut root = vec![vec![0.0; matrix.len()]; matrix.len()];
    for i in 0..matrix.len() {
        for j in 0..=i {
            let rest = matrix[i][j] - (0..j).map(|k| root[i][k] * root[j][k]).sum::<f64>();
            root[i][j] = if i == j { rest.sqrt() } else { rest / root[j][j] };
        }
    }
    root
}
