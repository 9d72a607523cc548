//! A million decisions, beside trainings and promotions.

use std::{
    cell::{Cell, RefCell},
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use costate::grpc::{
    Client,
    proto::{self, act_stream_response::Outcome},
};
use futures::future::join_all;
use tokio::{sync::mpsc, time::sleep};
use tokio_stream::wrappers::ReceiverStream;

use super::calls::small;
use crate::support::*;

const CALLS: usize = 1_000_000;
const CONNECTIONS: usize = 64;
/// Training gives way to decisions, so on a busy machine they must pause for it to get on.
const MOST_CALLS_PER_TRAINING: usize = 50_000;
/// The allocator keeps some memory for each of its arenas, and so many trainings have used them all.
const WARM_UP_TRAININGS: usize = 120;
/// How often the server's resident memory is read.
const READINGS: usize = 100;

struct Soak {
    server: Server,
    calls: Cell<usize>,
    trainings: Cell<usize>,
    megabytes: RefCell<Vec<f64>>,
}

#[tokio::test]
#[ignore = "slow: `make test-full` runs it"]
async fn a_million_decisions_beside_training_have_no_error_and_flat_memory() {
    let site = Site::new();
    stock(&site, "lq", 2).await;
    site.text("promote lq:1");
    let mut server = Server::start(&site, "--metrics 127.0.0.1:0");
    let monitor = server.announced("metrics on ");
    let (calls, trainings, megabytes) = Default::default();
    let soak = Soak { server, calls, trainings, megabytes };
    let mut client = soak.server.client().await;
    for _ in 0..WARM_UP_TRAININGS {
        train_and_discard(&mut client).await;
    }
    let (unary, streamed, (), promotions) = tokio::join!(
        join_all((0..CONNECTIONS / 2).map(|_| soak.call())),
        join_all((0..CONNECTIONS / 2).map(|_| soak.stream())),
        soak.train(),
        soak.promote(),
    );

    let [unary, streamed] = [unary, streamed].map(|counts| counts.iter().sum::<usize>());
    let (megabytes, trainings) = (soak.megabytes.take(), soak.trainings.get());
    let [early, late] = [READINGS / 5, READINGS].map(|end| median(&megabytes[end - 9..end]));
    println!(
        "{unary} unary and {streamed} streamed calls, {trainings} trainings, {promotions} \
         promotions. Resident: {early:.1} MB after a fifth, {late:.1} MB at the end"
    );
    assert_eq!((unary + streamed, decisions_counted(&monitor)), (CALLS, CALLS));
    assert!(promotions > 1);
    assert!(late - early < 8.0, "16 bytes a call would be 12.8 MB: {megabytes:.1?}");
}

impl Soak {
    async fn call(&self) -> usize {
        let (mut client, mut count) = (self.server.client().await, 0);
        while let Some(request) = self.next().await {
            check(client.act(request).await.unwrap().into_inner());
            count += 1;
        }
        count
    }

    async fn stream(&self) -> usize {
        let (mut client, mut count) = (self.server.client().await, 0);
        let (requests, outgoing) = mpsc::channel(1);
        let mut replies = client.act_stream(ReceiverStream::new(outgoing)).await.unwrap();
        while let act @ Some(_) = self.next().await {
            let request = proto::ActStreamRequest { act, new_episode: count % 10 == 0 };
            requests.send(request).await.unwrap();
            match replies.get_mut().message().await.unwrap().unwrap().outcome {
                Some(Outcome::Decision(reply)) => check(reply),
                other => panic!("no decision: {other:?}"),
            }
            count += 1;
        }
        count
    }

    async fn train(&self) {
        let mut client = self.server.client().await;
        while self.calls.get() < CALLS {
            train_and_discard(&mut client).await;
            self.trainings.update(|count| count + 1);
        }
    }

    async fn promote(&self) -> usize {
        let (mut client, mut count) = (self.server.client().await, 0);
        while self.calls.get() < CALLS {
            client.promote(promotion(["lq:2", "lq:1"][count % 2])).await.unwrap();
            count += 1;
            sleep(Duration::from_millis(100)).await;
        }
        count
    }

    /// The next request, until all have been sent.
    async fn next(&self) -> Option<proto::ActRequest> {
        while self.calls.get() > (self.trainings.get() + 1) * MOST_CALLS_PER_TRAINING {
            sleep(Duration::from_millis(10)).await;
        }
        let number = Some(self.calls.get() + 1).filter(|&number| number <= CALLS)?;
        self.calls.set(number);
        if number % (CALLS / READINGS) == 0 {
            self.megabytes.borrow_mut().push(self.server.resident_megabytes());
        }
        let states = vec![(number as f64).sin(), 1.0];
        Some(proto::ActRequest { policy: "lq:live".into(), states, ..Default::default() })
    }
}

/// The policy is promoted and then deleted, so that those in memory do not add up.
async fn train_and_discard(client: &mut Client) {
    let policy = train(client, small("")).await.unwrap().id;
    for policy in [&policy, "lq:1"] {
        client.promote(promotion(policy)).await.unwrap();
    }
    client.delete_policy(proto::DeletePolicyRequest { policy }).await.unwrap();
}

fn promotion(policy: &str) -> proto::PromoteRequest {
    proto::PromoteRequest { policy: policy.to_owned(), ..Default::default() }
}

fn check(reply: proto::ActResponse) {
    assert!(matches!(reply.actions[..], [action] if action.is_finite()), "{reply:?}");
}

fn median(readings: &[f64]) -> f64 {
    *readings.to_vec().select_nth_unstable_by(readings.len() / 2, f64::total_cmp).1
}

fn decisions_counted(monitor: &str) -> usize {
    let mut socket = TcpStream::connect(monitor).unwrap();
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    socket.read_to_string(&mut page).unwrap();
    let counts = page.lines().filter(|line| line.starts_with("costate_act_seconds_count"));
    counts.map(|line| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap()).sum()
}
