//! The service: takes gRPC requests, and gives the library's answers.
//!
//! Only this module and its clients know the wire types.

mod act;
mod check;
mod client;
mod codec;
mod connection;
mod contest;
mod data;
mod deadline;
mod decode;
mod encode;
mod estimate;
mod evaluate;
mod events;
mod export;
mod gate;
mod jobs;
mod lane;
mod listener;
mod monitor;
mod rollouts;
mod scenario;
mod server;
mod service;
mod simulate;
mod source;
mod status;
mod telemetry;
mod train;
mod workers;

pub use client::{Client, ConnectError, Credentials, connect, connect_with, in_process};
pub use decode::given;
pub use jobs::JobOptions;
pub use listener::Listener;
pub use server::Server;
pub use service::Service;

/// The messages, client and server that are generated from `proto/costate/v1/costate.proto`.
#[allow(missing_docs, clippy::large_enum_variant)]
pub mod proto {
    tonic::include_proto!("costate.v1");
    tonic::include_proto!("server/costate.v1");

    pub(super) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

/// The largest message, either way. tonic's default of 4 MiB is too little for a batch or a model.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
