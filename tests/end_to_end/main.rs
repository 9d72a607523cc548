//! Tests of the real binary with real dynamic libraries. They are one program, to link only once.

mod access;
mod bucket;
mod check;
mod cli;
mod contexts;
mod data;
mod deploying;
mod docs;
mod doctor;
mod estimates;
mod footprint;
mod format;
mod jobs;
mod limits;
mod memory;
mod modelling;
mod operating;
mod paths;
mod plugins;
mod rollouts;
mod service;
mod serving;
mod store;
mod support;
mod tls;
