//! Kills a server again and again, and checks after each start that it has kept its word.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use costate::grpc::{Client, proto};
use rustix::process::Signal;
use serde_json::json;
use tonic::Code;

use super::calls::*;
use crate::support::*;

/// Those that find the server idle do not count.
const KILLS: usize = 200;
/// Jobs take turns with so many seeds. The first of each is not disturbed.
const SEEDS: usize = 3;
const OPTIONS: &str = "--checkpoint-every 0.005";
const STATE: [f64; 2] = [1.0, -0.5];

/// What the server has acknowledged.
struct Trial {
    site: Site,
    random: fastrand::Rng,
    training: Window,
    storing: Window,
    /// For each seed, its policy's file and an action.
    unbroken: Vec<(Vec<u8>, Vec<f64>)>,
    accepted: usize,
    policies: Vec<String>,
    /// Where the label was last known to be, and then where any unanswered promotion would put it.
    live: Vec<String>,
    promotions: usize,
}

/// About how long a phase lasts. It follows the machine's load by the kills that come too late.
struct Window(Duration);

#[tokio::test]
#[ignore = "slow: `make test-full` runs it"]
async fn two_hundred_kills_lose_nothing_and_serve_nothing_partial() {
    let (mut trial, mut phases) = (Trial::new().await, BTreeMap::<_, usize>::new());
    while phases.values().sum::<usize>() - phases.get("idle").unwrap_or(&0) < KILLS {
        let number = trial.accepted;
        for phase in [
            trial.kill_in_training(number).await,
            trial.kill_in_storing(number).await,
            trial.kill_in_promoting(number).await,
        ] {
            *phases.entry(phase).or_default() += 1;
        }
    }
    let server = trial.restart().await;
    let mut client = server.client().await;
    assert_eq!(trial.policies.len(), trial.accepted);
    assert_eq!(policy_ids(&mut client).await, trial.policies);

    println!("{} jobs, {} promotions, kills: {phases:?}", trial.accepted, trial.promotions);
    assert!(["training", "storing", "promoting"].iter().all(|phase| phases.contains_key(phase)));
}

fn request(number: usize) -> proto::TrainRequest {
    let parameters = json!({ "dim": 2, "horizon": 6 }).to_string();
    let mut request = proto::TrainRequest { parameters, ..small(&number.to_string()) };
    request.settings.get_or_insert_default().seed = (number % SEEDS) as u64;
    request
}

async fn promote(client: &mut Client, policy: &str) -> bool {
    let promotion = proto::PromoteRequest { policy: policy.to_owned(), ..Default::default() };
    client.promote(promotion).await.is_ok()
}

impl Trial {
    async fn new() -> Self {
        let (site, mut unbroken, mut policies) = (Site::new(), Vec::new(), Vec::new());
        let server = Server::start(&site, OPTIONS);
        let (mut client, mut duration) = (server.client().await, Duration::MAX);
        for number in 0..SEEDS {
            let began = Instant::now();
            let id = train(&mut client, request(number)).await.unwrap().id;
            duration = duration.min(began.elapsed());
            let actions = act(&mut client, &id, 0, &STATE).await.unwrap().actions;
            unbroken.push((policy_bytes(&site, &id), actions));
            policies.push(id);
        }
        assert!(promote(&mut client, "lq:1").await);
        let (random, live) = (fastrand::Rng::with_seed(7), vec!["lq:1".to_owned()]);
        let [training, storing] = [duration, Duration::from_millis(2)].map(Window);
        let (accepted, promotions) = (SEEDS, 1);
        Self { site, random, training, storing, unbroken, accepted, policies, live, promotions }
    }

    /// Starts a server, and checks its jobs, its policies and its label.
    async fn restart(&mut self) -> Server {
        let server = Server::start(&self.site, OPTIONS);
        let mut client = server.client().await;
        let jobs = jobs(&mut client).await;
        for number in 0..self.accepted {
            let job = jobs.get(number).expect("an accepted job is lost");
            assert_eq!((&job.id, &job.failure), (&number.to_string(), &None));
        }
        assert!(policy_ids(&mut client).await.starts_with(&self.policies), "a policy is lost");
        let live = act(&mut client, "lq:live", 0, &STATE).await.unwrap().policy;
        assert!(self.live.contains(&live), "the label is at {live}, and not in {:?}", self.live);
        self.live = vec![live];

        // What lies past the last known policy is the pending job's whole policy, or is not served.
        let last: u64 = self.policies.last().unwrap()["lq:".len()..].parse().unwrap();
        for version in last + 1..=last + 3 {
            match act(&mut client, &format!("lq:{version}"), 0, &STATE).await {
                Ok(reply) => {
                    assert_eq!(reply.actions, self.unbroken[self.policies.len() % SEEDS].1)
                }
                Err(refusal) => assert_eq!(refusal.code(), Code::NotFound, "{refusal}"),
            }
        }
        server
    }

    /// Kills at any moment from the request to the job's usual end.
    async fn kill_in_training(&mut self, number: usize) -> &'static str {
        let server = self.restart().await;
        let (mut client, files) = (server.client().await, self.stored_files());
        let delay = self.training.0.mul_f64(self.random.f64());
        let (accepted, ()) =
            tokio::join!(submit(&mut client, request(number)), kill(server, delay));
        if accepted.is_err() {
            return "admitting";
        }
        self.accepted = number + 1;
        self.training.learn(self.phase(number, &files))
    }

    /// Kills within a moment of the first trace of the policy's file.
    async fn kill_in_storing(&mut self, number: usize) -> &'static str {
        let (files, server) = (self.stored_files(), self.restart().await);
        submit(&mut server.client().await, request(number)).await.unwrap();
        self.accepted = number + 1;
        while self.phase(number, &files) == "training" {
            thread::sleep(Duration::from_micros(100));
        }
        if self.phase(number, &files) == "idle" {
            return "idle";
        }
        thread::sleep(self.storing.0.mul_f64(self.random.f64()));
        server.stop(Signal::KILL).await;
        self.storing.learn(self.phase(number, &files))
    }

    /// Lets the job end, and kills during a run of promotions.
    async fn kill_in_promoting(&mut self, number: usize) -> &'static str {
        let server = self.restart().await;
        let mut client = server.client().await;
        self.finish(&mut client, number).await;
        let delay = Duration::from_millis(self.random.u64(0..30));
        let promoting = async {
            for policy in self.policies.iter().rev().cycle() {
                self.live.push(policy.clone());
                if !promote(&mut client, policy).await {
                    break;
                }
                self.live.remove(0);
                self.promotions += 1;
            }
        };
        tokio::join!(promoting, kill(server, delay));
        "promoting"
    }

    async fn finish(&mut self, client: &mut Client, number: usize) {
        let id = watch(client, &number.to_string()).await.unwrap();
        let is_right = policy_bytes(&self.site, &id) == self.unbroken[number % SEEDS].0;
        assert!(is_right, "{id} differs from an unbroken run's");
        self.policies.push(id);
    }

    /// How far a job has come, by its files and those that the store had `before`.
    fn phase(&self, number: usize, before: &[String]) -> &'static str {
        match job_file(&self.site, &format!("{number}/work")).exists() {
            false => "idle",
            true if self.stored_files() == before => "training",
            true => "storing",
        }
    }

    fn stored_files(&self) -> Vec<String> {
        names(self.site.path("costate-store/lq"))
    }
}

impl Window {
    fn learn(&mut self, phase: &'static str) -> &'static str {
        self.0 = self.0.mul_f64(if phase == "idle" { 0.6 } else { 1.06 });
        phase
    }
}

async fn kill(server: Server, delay: Duration) {
    tokio::time::sleep(delay).await;
    server.stop(Signal::KILL).await;
}
