//! The `hedging` model as a plugin.

costate_sdk::export!(costate_models::Hedging);
