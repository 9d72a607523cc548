//! The `lost_sales` model as a plugin.

costate_sdk::export!(costate_models::LostSales);
