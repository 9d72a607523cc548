//! The `bakery` model as a plugin.

costate_sdk::export!(costate_models::Bakery);
