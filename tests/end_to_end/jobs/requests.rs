//! A request id stands for one job and one policy.

use costate::grpc::proto;
use futures::future::try_join_all;
use rustix::process::Signal;
use tonic::Code;

use super::calls::*;
use crate::support::*;

async fn assert_id_is_taken(server: &Server, id: &str) {
    let mut other = small(id);
    other.settings.get_or_insert_default().seed = 1;
    let refusal = submit(&mut server.client().await, other).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert_mentions(refusal.message(), &[id, "a different request"]);
}

#[tokio::test]
async fn repeats_share_a_job_when_concurrent_and_after_a_restart() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let repeat = async |server: &Server| train(&mut server.client().await, small("once")).await;
    let policies = try_join_all((0..8).map(|_| repeat(&server))).await.unwrap();
    assert!(policies.iter().all(|policy| policy.id == "lq:1"));
    assert_id_is_taken(&server, "once").await;

    server.stop(Signal::KILL).await;
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    assert_id_is_taken(&server, "once").await;
    let on_other_hardware = proto::TrainRequest { threads: Some(2), ..small("once") };
    assert_eq!(train(&mut client, on_other_hardware).await.unwrap().id, "lq:1");
    assert_eq!(jobs(&mut client).await.iter().map(|job| job.runs).collect::<Vec<_>>(), [1]);
    assert_eq!(policy_ids(&mut client).await, ["lq:1"]);
}

#[tokio::test]
async fn servers_on_one_store_give_one_policy_for_an_id() {
    let site = Site::new();
    let servers = [(); 2].map(|()| Server::start(&site, ""));
    let (mut one, mut other) = (servers[0].client().await, servers[1].client().await);
    train(&mut one, small("in-turn")).await.unwrap();
    assert_id_is_taken(&servers[1], "in-turn").await;
    assert_eq!(train(&mut other, small("in-turn")).await.unwrap().id, "lq:1");
    assert_eq!(job(&mut other, "in-turn").await.runs, 0, "it was trained again");

    let (first, second) =
        tokio::join!(train(&mut one, small("at-once")), train(&mut other, small("at-once")));
    let id = first.unwrap().id;
    assert_eq!(second.unwrap().id, id);
    assert_eq!(policy_ids(&mut one).await, ["lq:1", &id]);
}

#[test]
fn a_command_without_a_server_can_be_repeated_too() {
    let site = Site::new();
    let solve = "solve lq --set dim=2 --set horizon=2 --max-steps 20 --paths 100 --request-id a";
    let [first, second] = [(); 2].map(|()| site.json(solve));
    assert_eq!([&first["policy"], &second["policy"]], ["lq:1"; 2]);
    assert_eq!(first["mean"], second["mean"]);
    assert_mentions(&site.error(&format!("{solve} --seed 1")), &["`a`", "a different request"]);

    let warm = solve.replace("--request-id a", "--request-id b --from lq:1");
    assert_eq!(site.json(&warm)["policy"], "lq:2");
    site.text("delete lq:1");
    assert_eq!(site.json(&warm)["policy"], "lq:2");
}

#[tokio::test]
async fn an_id_cannot_leave_the_folder_of_jobs() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let (absolute, long) = (site.path("outside").display().to_string(), "a".repeat(101));
    for id in ["..", ".", "../1", "../../lq", "a/b", ".lock", "a\0", "a b", &absolute, &long] {
        assert_refused(submit(&mut client, small(id)).await, Code::InvalidArgument, "request_id");
        assert_refused(watch(&mut client, id).await, Code::InvalidArgument, "job");
        assert_refused(cancel(&mut client, id).await, Code::InvalidArgument, "job");
    }
    assert_eq!(names(site.path("")), ["costate-store", "plugins"]);
    assert_eq!(names(job_file(&site, "..")), ["slot@0"]);
    assert_eq!(names(job_file(&site, "")), [".lock"]);
}
