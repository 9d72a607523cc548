//! Progress bars.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICKS: u64 = 1000;
const TEMPLATE: &str = "{prefix:<10} {bar:24} {percent:>3}% {elapsed:>3}  {wide_msg}";

/// A bar on standard error, if that is a terminal. It vanishes when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(activity: &'static str) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is well formed");
        let bar = ProgressBar::new(TICKS).with_style(style).with_prefix(activity);
        // The clock runs on while a job waits its turn.
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, fraction: f64, message: String) {
        self.0.set_position((fraction * TICKS as f64) as u64);
        self.0.set_message(message);
    }
}
