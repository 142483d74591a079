//! The progress bar of a backup or restore. It is drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::state::Progress;

/// Runs `work`, and draws the steps that it reports.
pub fn with_bar<T>(work: impl FnOnce(&mut dyn FnMut(Progress)) -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg:9} {wide_bar} {percent:>3}%");
    let bar = ProgressBar::new(1).with_style(style.expect("the template is valid"));
    bar.enable_steady_tick(Duration::from_millis(100));
    let result = work(&mut |step| {
        let (name, done, total) = match step {
            Progress::Copying { done, total } => ("Copying", done, total),
            Progress::Replaying { done, total } => ("Replaying", done, total),
            Progress::Verifying => return bar.set_message("Verifying"),
        };
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(name);
    });
    bar.finish_and_clear();
    result
}
