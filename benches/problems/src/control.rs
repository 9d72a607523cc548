//! Control of physical systems.

use std::f64::consts::PI;

use costate_sdk::prelude::*;
use serde::Deserialize;

use crate::zero_state;

/// A linear-quadratic regulator of eight states, whose two controls lie in a box.
///
/// From Agrawal, Barratt, Boyd and Stellato, 2020. The matrices are regenerated from their seed.
pub fn box_lqr(m: &Model) {
    #[derive(Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    struct System {
        a: Vec<Vec<f64>>,
        b: Vec<Vec<f64>>,
    }
    let System { a, b } =
        serde_json::from_str(include_str!("../data/box_lqr.json")).expect("the data are valid");

    m.horizon(120);
    let x = zero_state(m, "x", 8);
    let u = m.actions("u", 2, -0.1..=0.1);
    m.next(x, Matrix::new(a) * x + Matrix::new(b) * u + m.noises("w", 8, Normal::new(0.0, 0.5)));
    m.cost(x.norm_squared() + u.norm_squared());
}

/// Swinging a pendulum up with a weak motor. The dynamics are Gymnasium's Pendulum-v1.
pub fn pendulum(m: &Model) {
    m.horizon(200);
    let angle = m.state("angle", m.draw("angle0", Uniform::new(-PI, PI)));
    let speed = m.state("speed", m.draw("speed0", Uniform::new(-1.0, 1.0)));
    let torque = m.action("torque", -2.0..=2.0);
    let faster = (speed + (15.0 * angle.sin() + 3.0 * torque) * 0.05).clamp(-8.0, 8.0);
    m.next(angle, angle + faster * 0.05);
    m.next(speed, faster);
    m.cost(wrapped(angle).square() + 0.1 * speed.square() + 0.001 * torque.square());
}

/// Swinging the tip of a double pendulum above a line in the fewest steps, with a motor at the
/// elbow. The dynamics are Gymnasium's Acrobot.
pub fn acrobot(m: &Model) {
    m.horizon(150);
    // Two angles, then their speeds.
    let x = m.state("x", m.draw("start", Uniform::new([-0.1; 4], [0.1; 4])));
    let torque = m.choice("torque", [("left", -1.0), ("none", 0.0), ("right", 1.0)]);
    let slope = |x: Expr| {
        let (a, b, u, v) = (x.at(0), x.at(1), x.at(2), x.at(3));
        let (d1, d2, p2) = (3.5 + b.cos(), 1.25 + 0.5 * b.cos(), 4.9 * (a + b).sin());
        let p1 = -(0.5 * v + u) * v * b.sin() + 14.7 * a.sin() + p2;
        let dv = (torque + d2 * p1 / d1 - 0.5 * u * u * b.sin() - p2) / (1.25 - d2 * d2 / d1);
        Expr::concat([u, v, -(d2 * dv + p1) / d1, dv])
    };
    // One Runge-Kutta step of 0.2 seconds.
    let k1 = slope(x);
    let k2 = slope(x + 0.1 * k1);
    let k3 = slope(x + 0.1 * k2);
    let y = x + (k1 + 2.0 * k2 + 2.0 * k3 + slope(x + 0.2 * k3)) * (0.2 / 6.0);
    let (angles, fastest) = (y.slice(0..2), Expr::from([4.0 * PI, 9.0 * PI]));
    m.next(x, Expr::concat([wrapped(angles), y.slice(2..4).clamp(-fastest, fastest)]));
    let is_up = (-y.at(0).cos() - (y.at(0) + y.at(1)).cos()).gt(1.0);
    m.cost(is_up.select(0.0, 1.0));
    m.stop_when(is_up);
}

/// The same angle, between -π and π.
fn wrapped(angle: Expr) -> Expr {
    angle.sin().atan2(angle.cos())
}
