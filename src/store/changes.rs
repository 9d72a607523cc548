//! Says when to look for the changes of other processes.
//!
//! In a folder a look is cheap, so every name has one at each tick. A bucket charges for each. There
//! every writer also rewrites one object, the beacon, and names are looked at when that changes.

use std::time::{Duration, Instant};

use tokio::{sync::watch, time::sleep};

use super::shelf::Shelf;

pub(super) const TICK: Duration = Duration::from_millis(250);
/// Finds the change of a writer that was killed before it reached the beacon.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Runs for ever, and costs nothing while `followers` has no receiver.
pub(super) async fn announce(shelf: Shelf, followers: watch::Sender<()>) {
    let (mut seen, mut last) = (None, Instant::now());
    loop {
        sleep(TICK).await;
        if followers.is_closed() && !shelf.is_away() {
            continue;
        }
        // An outage and its end are changes too, so that both are logged.
        let beacon = Some(shelf.beacon().await.ok());
        if !shelf.is_bucket() || beacon != seen || last.elapsed() >= LONGEST_PAUSE {
            (seen, last) = (beacon, Instant::now());
            followers.send_replace(());
        }
    }
}
