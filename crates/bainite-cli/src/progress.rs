//! One line on a terminal that says where a run stands.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bainite::solve::Progress;

const PAUSE: Duration = Duration::from_millis(100);

/// Replaces the line. Nothing is written where standard error is a file or a pipe.
pub fn show(status: impl Display) {
    let mut stderr = std::io::stderr();
    if stderr.is_terminal() {
        _ = stderr.write_all(format!("\r{:<60}\r", status.to_string()).as_bytes());
    }
}

/// A solver's callback that shows its progress, a few times a second.
pub fn of_solver() -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
    let mut shown: Option<Instant> = None;
    move |Progress { iterations, residual, .. }| {
        if shown.is_none_or(|shown| shown.elapsed() > PAUSE) {
            show(format_args!("solve: iteration {iterations}, residual {residual:.1e}"));
            shown = Some(Instant::now());
        }
        ControlFlow::Continue(())
    }
}
