//! Stores that have policies in them, for the price of one short training.

use std::sync::{Arc, LazyLock};

use costate::{policy::Policy, store::Store};

use super::Site;

/// A policy for `lq`, with two states and two dates.
pub static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let site = Site::new();
    site.text("solve lq --set dim=2 --set horizon=2 --max-steps 20 --paths 100 --device cpu");
    let bytes = std::fs::read(site.path("costate-store/lq/1.policy")).unwrap();
    Policy::from_bytes(&bytes).unwrap().into()
});

/// Publishes [`POLICY`] so many times in the site's default store, and gives that store.
pub async fn stock(site: &Site, name: &str, versions: usize) -> Store {
    let store = Store::open(site.path("costate-store")).unwrap();
    for _ in 0..versions {
        store.publish(name, POLICY.clone()).await.unwrap();
    }
    store
}
