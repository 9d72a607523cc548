//! Peak memory, as the kernel counts it.

use crate::support::*;

#[tokio::test]
async fn evaluation_memory_does_not_grow_with_paths() {
    let site = Site::new();
    site.text("solve lq --set dim=1 --set horizon=2 --max-steps 20 --paths 100");
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    evaluate(&mut client, evaluation("lq", 500_000)).await.unwrap();
    let before = server.peak_megabytes();
    evaluate(&mut client, evaluation("lq", 20_000_000)).await.unwrap();
    let growth = server.peak_megabytes() - before;
    assert!(growth < 10.0, "the peak grew by {growth} MB, and one byte a path would be 20");
}

#[test]
#[ignore = "slow: `make test-full` runs it"]
fn solving_hjb_in_100_dimensions_peaks_under_500_megabytes() {
    let site = Site::new();
    let server = Server::start(&site, "");
    site.text(&format!("solve hjb --set dim=100 --device cpu --server {}", server.address));
    let peak = server.peak_megabytes();
    assert!(peak < 500.0, "the peak was {peak} MB");
}
