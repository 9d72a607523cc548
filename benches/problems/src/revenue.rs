//! Selling a fixed stock before a deadline.

use costate_sdk::prelude::*;
use serde::Deserialize;

/// The seats on each leg, each product's fare and legs, and the chances of the products by date.
#[derive(Deserialize)]
struct Network {
    capacity: Vec<f64>,
    fare: Vec<f64>,
    legs: Vec<Vec<usize>>,
    probability: Vec<Vec<f64>>,
}

/// Accepting or refusing one request a date, on a hub with four spokes.
///
/// From Topaloglu, 2009. The instance is that of Steve-Shao/LagrangianRelaxationNRM.
pub fn airline(m: &Model) {
    let Network { capacity, fare, legs, probability } =
        serde_json::from_str(include_str!("../data/rm_200_4_1.0_4.0.json"))
            .expect("the data are valid");
    // A product is the seats that it takes on each leg, and then its fare.
    let products = Table::from_rows(legs.iter().zip(fare).map(|(used, fare)| {
        let seats = (0..capacity.len()).map(|leg| f64::from(used.contains(&leg)));
        seats.chain([fare]).collect::<Vec<_>>()
    }));
    m.horizon(200);
    let seats = m.state("seats", &capacity[..]);
    let first = m.draw("first", Categorical::new(&probability[0][..]));
    let request = m.state("request", products.at(first));
    let accept = m.switch("accept");
    let left = seats - accept * request.slice(0..capacity.len());
    m.require("seats left", left.ge(0.0).all());
    m.next(seats, left);
    let chances = Table::from_rows(&probability).at(m.time() + 1.0);
    m.next(request, products.at(m.noise("product", Categorical::new(chances))));
    m.reward(accept * request.at(capacity.len()));
}

/// Some items to sell by a deadline, where the price sets the chance of a sale.
///
/// Written for Costate.
pub fn pricing(m: &Model, items: f64, dates: usize) {
    m.horizon(dates);
    let stock = m.state("stock", items);
    let price = m.action("price", 0.0..=6.0);
    let chance = (-price).exp();
    let sold = m.noise("buys", Categorical::new(Expr::from([1.0 - chance, chance]))).min(stock);
    m.next(stock, stock - sold);
    m.reward(price * sold);
}
