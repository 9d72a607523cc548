//! The command line. A command that trains or uses policies is a client of the service, which runs
//! in this process unless `--server` names another.

mod act;
mod check;
mod csv;
mod demand;
mod doctor;
mod estimate;
mod evaluate;
mod export;
mod jobs;
mod logging;
mod models;
mod numbers;
mod options;
mod output;
mod plugin;
mod policies;
mod progress;
mod report;
mod rollouts;
mod sampling;
mod scenario;
mod serve;
mod service;
mod settings;
mod simulate;
mod solve;
mod token;

use std::{path::PathBuf, process::ExitCode, thread};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use costate::plugin::child;
use tokio::runtime::Builder;

/// Solves finite-horizon stochastic control problems, and serves the policies.
#[derive(clap::Parser)]
#[command(name = "costate", version)]
pub enum Command {
    /// Run the gRPC server
    Serve(Box<serve::Serve>),
    /// Simulate a model under random actions, and report what would spoil its training
    Check(check::Check),
    /// Train a policy for a model, store it, and evaluate it
    Solve(Box<solve::Solve>),
    /// Estimate a policy's expected total, with an interval
    Evaluate(Box<evaluate::Evaluate>),
    /// Print sample paths, or each date's bands, as CSV
    Simulate(Box<simulate::Simulate>),
    /// Write a policy's evaluation, paths and decisions as one HTML file
    Report(Box<report::Page>),
    /// Give a policy's action in one state
    Act(act::Act),
    /// Write a policy as an ONNX file
    Export(export::Export),
    /// Estimate the law of demand from a file of sales and stock
    Demand(demand::Demand),
    /// List the models, or describe one
    Models(models::Models),
    /// List the stored policies, or describe one
    Policies(policies::Policies),
    /// Point a label at a policy, once that is loaded and warm
    Promote(rollouts::Promote),
    /// Undo a label's last promotion
    Rollback(rollouts::Rollback),
    /// Remove a label
    Unlabel(rollouts::Unlabel),
    /// Delete a version that has no label
    Delete(rollouts::Delete),
    /// List the changes to a name's versions and labels
    History(rollouts::History),
    /// List, watch or cancel a server's trainings
    Jobs(Box<jobs::Jobs>),
    /// Start a new plugin, or upload one to a server
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Make a token for a client, and print it. The server's file gets only its hash
    Token(token::Token),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
    /// Try each device of this machine, and say why any does not work
    Doctor(doctor::Doctor),
    #[command(name = child::COMMAND, hide = true)]
    TracePlugin { library: PathBuf, cpu_seconds: u64 },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        logging::start(if let Self::Serve(serve) = &self { Some(serve.log_format) } else { None });
        match self {
            Self::Serve(command) => command.log_format.record(block_on(command.run())),
            Self::Check(command) => block_on(command.run()),
            Self::Solve(command) => block_on(command.run()),
            Self::Evaluate(command) => block_on(command.run()),
            Self::Simulate(command) => block_on(command.run()),
            Self::Report(command) => block_on(command.run()),
            Self::Act(command) => block_on(command.run()),
            Self::Export(command) => block_on(command.run()),
            Self::Demand(command) => block_on(command.run()),
            Self::Models(command) => block_on(command.run()),
            Self::Policies(command) => block_on(command.run()),
            Self::Promote(command) => block_on(command.run()),
            Self::Rollback(command) => block_on(command.run()),
            Self::Unlabel(command) => block_on(command.run()),
            Self::Delete(command) => block_on(command.run()),
            Self::History(command) => block_on(command.run()),
            Self::Jobs(command) => block_on(command.run()),
            Self::Plugin(command) => block_on(command.run()),
            Self::Token(command) => command.run().map(|()| ExitCode::SUCCESS),
            Self::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
            Self::Doctor(command) => command.run().map(|()| ExitCode::SUCCESS),
            Self::TracePlugin { library, cpu_seconds } => Ok(child::run(&library, cpu_seconds)?),
        }
    }
}

/// An error and its causes on one line, with the service's words and none of gRPC's.
pub fn explain(error: &anyhow::Error) -> String {
    let words = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(status) => tonic::Status::message(status).to_owned(),
        None => cause.to_string(),
    };
    let mut causes: Vec<_> = error.chain().map(words).collect();
    causes.dedup();
    causes.join(": ")
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    // These threads only move messages. With one on every core they mostly wake each other, and a
    // large batch takes half as long again.
    let workers = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // Whatever is still computing has been given up, and must not hold up the exit.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "costate", &mut script);
    output::print(String::from_utf8(script)?.trim_end())
}
