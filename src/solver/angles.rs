//! Shows the networks the sines and cosines that a model takes of its state.
//!
//! Such a model repeats itself at every turn, which a network of the bare angle would have to learn
//! turn by turn.

use std::collections::HashSet;

use costate_sdk::{
    Definition,
    graph::{Binary, Op, Unary},
    model::Role,
};

/// The model, with those sines and cosines among its features.
pub fn as_features(model: &Definition) -> Definition {
    let mut shown = model.clone();
    // Sums and products of states and constants, which are defined in every state.
    let mut is_plain = Vec::new();
    let varies = model.graph.reached_from(|_| true);
    let declared: HashSet<_> = model.features.iter().collect();
    for (id, node) in model.graph.iter() {
        is_plain.push(match node.op {
            Op::Input(slot) => matches!(model.inputs[slot as usize], Role::State(_)),
            Op::Scalar(_) | Op::Vector(_) => true,
            Op::Slice(x, _) | Op::Repeat(x) | Op::Unary(Unary::Neg, x) => is_plain[x.index()],
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) => {
                is_plain[a.index()] && is_plain[b.index()]
            }
            _ => false,
        });
        if let Op::Unary(Unary::Sin | Unary::Cos, angle) = node.op
            && is_plain[angle.index()]
            && varies[angle.index()]
            && !declared.contains(&id)
        {
            shown.features.push(id);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use costate_sdk::Model;

    #[test]
    fn only_angles_of_the_state_are_added_and_none_twice() {
        let model = Model::trace("test", "{}".into(), |m| {
            m.horizon(2);
            let (angle, push) = (m.state("angle", 1.0), m.action("push", ..));
            m.feature(angle.cos());
            m.next(angle, (angle + push).sin() + m.time().sin() + angle.sqrt().sin());
            m.cost(angle.cos() + (2.0 * angle).sin());
            Ok(())
        });
        assert_eq!(super::as_features(&model.unwrap()).features.len(), 2);
    }
}
