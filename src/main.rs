//! The `costate` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    cli::Command::parse().run().unwrap_or_else(|error| {
        eprintln!("error: {}", cli::explain(&error));
        ExitCode::FAILURE
    })
}
