//! Sound inputs for the fuzzer to set out from.

use std::ops::ControlFlow;

use costate::{
    engine::{Device, Hardware},
    risk::Risk,
    solver::{self, Algorithm, Settings},
};
use costate_models::{Battery, GasStorage, Lq};
use costate_sdk::{Definition, Request, prelude::*};

/// The bundled models, and two with what those lack.
pub fn graphs() -> Vec<Vec<u8>> {
    let bundled = costate_models::ALL.iter().filter(|(name, _)| *name != Battery::NAME);
    let battery = Battery { forecasts: Some(Battery::synthetic_days(0, 2)), ..Battery::default() };
    let models = bundled.map(|(_, respond)| respond(&Request::default()));
    let models = models.chain([battery.trace(), allocation(), laws()]);
    models.map(|model| model.unwrap().to_bytes()).collect()
}

/// Tiny policies: for levels, for choices with a grid, for a risk, and with a context.
pub fn policies() -> Vec<Vec<u8>> {
    let lq = Lq { dim: 2, horizon: 2, ..Lq::default() }.trace();
    let gas = GasStorage { horizon: 2, ..GasStorage::default() }.trace();
    let train = |(model, risk): (Result<Definition>, _)| {
        let settings = Settings {
            risk,
            algorithm: Algorithm::HybridNow,
            widths: Some(vec![2]),
            max_steps: Some(1),
            passes: Some(1),
            ..Settings::default()
        };
        let hardware = Hardware { device: Device::Cpu, threads: 1.try_into().ok() };
        let carry_on = &mut |_: &_| ControlFlow::Continue(());
        solver::train(&model.unwrap(), &settings, hardware, carry_on).unwrap().to_bytes()
    };
    [(lq.clone(), None), (gas, None), (lq, Some(Risk::Cvar(0.5))), (allocation(), None)]
        .map(train)
        .into()
}

/// The example files, and some as other spreadsheets save them.
pub fn tables() -> Vec<Vec<u8>> {
    let files = [
        include_str!("../../../examples/data/history.csv"),
        include_str!("../../../examples/data/january.csv"),
        include_str!("../../../examples/data/sales.csv"),
        "\u{feff}Shop 12\r\n\r\nDay;Sales;Stock\r\n2.1.24;1,50 €;1.234\r\n1.1.24;(2);4\r\nTotal;1;2",
        "when\tsales\tstock\n\"3 Feb 2024 1:30 PM\"\t−1 234\t#N/A\n2024-W06\t$5\t6\n",
    ];
    let wide = files[4].encode_utf16().flat_map(u16::to_le_bytes);
    let utf_16 = [0xff, 0xfe].into_iter().chain(wide).collect();
    files.into_iter().map(Vec::from).chain([utf_16]).collect()
}

fn allocation() -> Result<Definition> {
    Model::trace("allocation", "{}".into(), |m| {
        m.horizon(2);
        let (held, target) = (m.state("held", [1.0, 2.0]), m.context("target", 0.0..=1.0));
        let bought = m.shares("bought", 2, 1.0);
        let price = Curve::new([0.0, 1.0, 3.0], [1.0, 2.0, 2.5]).at(held);
        m.next(held, Matrix::new([[0.9, 0.1], [0.0, 0.8]]) * held + bought);
        m.cost(price.dot(bought) + (held.largest() - target).square() * m.series([1.0, 2.0]));
        m.at_most("room", held + bought, 3.0, 1.0);
        m.feature(held.at(0).sin());
        m.value_bounds(0.0..=100.0);
        Ok(())
    })
}

fn laws() -> Result<Definition> {
    Model::trace("laws", "{}".into(), |m| {
        m.horizon(3);
        let x = m.state("x", m.draw("start", Uniform::new(0.0, 1.0)));
        m.training_law(x, m.draw("anywhere", Exponential::with_mean(1.0)));
        let history: Vec<f64> = (0..20).map(|day| f64::from(day * 7 % 11)).collect();
        let shocks = [
            m.noise("pair", Normal::correlated(0.0, &[[1.0, 0.5], [0.5, 1.0]])).sum(),
            m.noise("heavy", StudentT::new(3.0, 0.0, 1.0)),
            m.noise("count", Poisson::new(x.abs())),
            m.noise("regime", Categorical::new([1.0, 2.0])),
            m.resample("past", History::new(history).block(2)),
        ];
        m.next(x, Expr::from(shocks).sum() + m.whole("lots", 0.0..=20.0));
        m.cost(x.floor());
        Ok(())
    })
}
