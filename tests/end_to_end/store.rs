//! The store as a library. Stores that share only a folder stand for processes.

use std::{fs, sync::Arc};

use costate::{
    Error, Result,
    policy::Policy,
    store::{Conditions, Store},
};
use futures::{
    FutureExt,
    future::{join_all, try_join_all},
};

use crate::support::*;

const ALWAYS: Conditions = Conditions { expected: None, force: false };

async fn rivals(site: &Site, count: usize) -> Vec<Store> {
    join_all((0..count).map(|_| stock(site, "p", 0))).await
}

/// A store of four versions of `p`, with memory for two.
async fn cramped(site: &Site) -> Result<Store> {
    let bytes = stock(site, "p", 4).await.load("p").await?.1.bytes() as u64;
    Store::with_budget(site.path("costate-store"), bytes * 5 / 2)
}

fn seeded(seed: u64) -> Arc<Policy> {
    let mut policy = Policy::clone(&POLICY);
    policy.provenance.settings.seed = seed;
    policy.into()
}

#[tokio::test]
async fn racing_publishers_each_get_a_version_of_their_own() -> Result<()> {
    let site = Site::new();
    let stores = rivals(&site, 4).await;
    let writes = (0..12).map(|seed| stores[seed % 4].publish("p", seeded(seed as u64)));
    for (id, seed) in try_join_all(writes).await?.iter().zip(0..) {
        assert_eq!(
            stores[0].load(&id.to_string()).await?.1.policy().provenance.settings.seed,
            seed
        );
    }
    assert_eq!(stores[1].list(None).await?.entries.len(), 12);
    assert_eq!(stores[2].load("p").await?.0.to_string(), "p:12");
    Ok(())
}

#[tokio::test]
async fn one_of_racing_conditional_promotions_wins() {
    let site = Site::new();
    stock(&site, "p", 4).await;
    let first = Conditions { expected: Some(0), force: false };
    let stores = rivals(&site, 4).await;
    let race = stores.iter().zip(["p:1", "p:2", "p:3", "p:4"]);
    let outcomes = join_all(race.map(|(store, policy)| store.promote(policy, "live", first))).await;
    let lost = outcomes.iter().filter(|outcome| matches!(outcome, Err(Error::Conflict(_)))).count();
    assert_eq!((outcomes.iter().flatten().count(), lost), (1, 3));
}

#[tokio::test]
async fn a_version_is_promoted_or_deleted_but_never_both() -> Result<()> {
    let site = Site::new();
    let (promoter, deleter) = (stock(&site, "p", 0).await, stock(&site, "p", 0).await);
    for round in 1..=20 {
        let id = promoter.publish("p", POLICY.clone()).await?.to_string();
        assert_eq!(id, format!("p:{round}"), "a version was used again");
        // A version that is loaded already makes the promotion as quick as the deletion.
        if round % 2 == 0 {
            promoter.load(&id).await?;
        }
        match tokio::join!(promoter.promote(&id, "live", ALWAYS), deleter.delete(&id)) {
            (Ok(_), Err(Error::Conflict(_))) => _ = deleter.load(&id).await?,
            (Err(Error::NotFound { .. }), Ok(_)) => {}
            outcomes => panic!("{outcomes:?}"),
        }
    }
    Ok(())
}

#[tokio::test]
async fn first_loads_share_one_actor_and_later_ones_never_wait() -> Result<()> {
    let site = Site::new();
    stock(&site, "p", 1).await.promote("p", "live", ALWAYS).await?;
    let (store, references) = (stock(&site, "p", 0).await, ["p", "p:1", "p:live"].repeat(4));
    let loaded = try_join_all(references.iter().map(|reference| store.load(reference))).await?;
    assert!(loaded.iter().all(|(_, actor)| Arc::ptr_eq(actor, &loaded[0].1)));
    assert!(references.iter().all(|reference| store.load(reference).now_or_never().is_some()));
    Ok(())
}

#[tokio::test]
async fn the_least_recently_used_policy_goes_first() -> Result<()> {
    let site = Site::new();
    let store = cramped(&site).await?;
    let mut actors = Vec::new();
    for reference in ["p:1", "p:2", "p:1", "p:3"] {
        actors.push(Arc::downgrade(&store.load(reference).await?.1));
    }
    assert!(actors.iter().map(|actor| actor.strong_count() > 0).eq([true, false, true, true]));
    Ok(())
}

#[tokio::test]
async fn labelled_and_held_policies_stay_and_are_counted() -> Result<()> {
    let site = Site::new();
    let store = cramped(&site).await?;
    store.promote("p:1", "live", ALWAYS).await?;
    let held = store.load("p:2").await?;
    assert!(matches!(store.load("p:3").await, Err(Error::Busy(_))));
    store.delete("p:2").await?;
    assert!(matches!(store.load("p:3").await, Err(Error::Busy(_))));
    drop(held);
    store.load("p:3").await?;
    store.load("p:4").await?;
    fs::remove_file(site.path("costate-store/p/1.policy")).unwrap();
    store.load("p:live").await.map(drop)
}

#[tokio::test]
async fn a_replaced_file_is_neither_served_nor_promoted_but_can_be_left() -> Result<()> {
    let site = Site::new();
    let writer = stock(&site, "p", 2).await;
    writer.promote("p:1", "live", ALWAYS).await?;
    writer.promote("p:2", "live", ALWAYS).await?;
    fs::write(site.path("costate-store/p/2.policy"), seeded(9).to_bytes()).unwrap();
    let store = stock(&site, "p", 0).await;
    assert!(matches!(store.load("p:live").await, Err(Error::Corrupt(_))));
    assert!(matches!(store.promote("p:2", "canary", ALWAYS).await, Err(Error::Corrupt(_))));
    assert_eq!(store.roll_back("p", "live", ALWAYS).await?.to.to_string(), "p:1");
    Ok(())
}

#[tokio::test]
async fn what_a_killed_writer_leaves_is_not_a_policy() -> Result<()> {
    let site = Site::new();
    let store = stock(&site, "p", 1).await;
    for stray in ["notes.txt", "p/2.policy", "p/3.policy#1", "p/log/00000002#1"] {
        fs::write(site.path("costate-store").join(stray), POLICY.to_bytes()).unwrap();
    }
    assert_eq!(store.list(None).await?.entries.len(), 1);
    assert!(matches!(store.load("p:2").await, Err(Error::NotFound { .. })));
    assert_eq!(store.publish("p", POLICY.clone()).await?.to_string(), "p:3");
    Ok(())
}

#[tokio::test]
async fn a_missing_folder_is_empty_until_the_first_write() -> Result<()> {
    let site = Site::new();
    let folder = site.path("new/my store");
    let store = Store::open(&folder)?;
    assert!(store.list(None).await?.entries.is_empty() && !folder.exists());
    store.publish("p", POLICY.clone()).await?;
    assert!(folder.join("p/1.policy").is_file());
    Ok(())
}
