//! The `microgrid` model as a plugin.

costate_sdk::export!(costate_models::Microgrid);
