//! `hermes-sidecar gates replay`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{time, word};
use crate::cli::output::{self, say};
use crate::gate::log::replay::{self, Replayed};
use crate::hermes::home::Home;

/// How many changed calls the text form lists.
const LISTED: usize = 20;
/// How often progress is printed where no bar can be drawn.
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

/// Run past tool calls through today's gates, and count the decisions against the logged ones
///
/// The calls are not run, nothing is logged and no lease is taken. Command gates do run.
#[derive(clap::Args)]
pub struct Args {
    /// Count this gate or pack as on
    #[arg(long, value_name = "NAME")]
    with: Vec<String>,
    /// Replay only this session
    #[arg(long)]
    session: Option<String>,
    /// How many of the newest calls to replay
    #[arg(short = 'n', long, default_value_t = 10_000)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> anyhow::Result<()> {
    let catalog = super::catalog(home, &args.with)?;
    if !home.state_db().exists() {
        anyhow::bail!(
            "{} does not exist, so there is nothing to replay",
            home.state_db().display()
        );
    }
    let style =
        ProgressStyle::with_template("{spinner} Replaying {wide_bar} {pos}/{len}, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.enable_steady_tick(Duration::from_millis(100));
    let reported = Cell::new(Instant::now());
    let report =
        replay::replay(home, &catalog, args.session.as_deref(), args.limit, |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if bar.is_hidden() && reported.get().elapsed() >= REPORT_INTERVAL {
                reported.set(Instant::now());
                eprintln!("replayed {done} of {total} calls");
            }
        });
    bar.finish_and_clear();
    let report = report.map_err(anyhow::Error::msg)?;
    if args.json { Ok(output::json(&report)?) } else { print(&report) }
}

fn print(report: &Replayed) -> anyhow::Result<()> {
    let Replayed { calls, errors, changed, .. } = report;
    say!("Replayed {calls} calls: {} decided differently, {errors} with errors.", changed.len());
    say!("\n{:8}{:>7}{:>7}{:>7}", "", "allow", "ask", "deny");
    for (label, tally) in [("logged", &report.logged), ("now", &report.now)] {
        say!("{label:8}{:>7}{:>7}{:>7}", tally.allow, tally.ask, tally.deny);
    }
    for (index, (gate, effects)) in report.gates.iter().enumerate() {
        let counts = Vec::from_iter(
            effects.iter().map(|(effect, count)| format!("{count} {}", word(effect))),
        );
        say!("{}{gate}: {}", if index == 0 { "\n" } else { "" }, counts.join(", "));
    }
    if !changed.is_empty() {
        say!("\nThe newest changes (--json lists all):");
    }
    for change in &changed[changed.len().saturating_sub(LISTED)..] {
        let (logged, now) = (word(change.logged), word(change.now));
        let call = format!("{}  {}  {}", change.tool, change.session, change.call_id);
        say!(
            "{}  {logged} -> {now}  {}  {}",
            time(change.at),
            call.escape_debug(),
            change.gates.join(", ")
        );
    }
    Ok(())
}
