//! The `max_call` model as a plugin.

costate_sdk::export!(costate_models::MaxCall);
