//! The `gas_storage` model as a plugin.

costate_sdk::export!(costate_models::GasStorage);
