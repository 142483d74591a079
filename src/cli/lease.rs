//! `hermes-sidecar lease`.

use std::process::ExitCode;
use std::time::Duration;

use super::output::{self, say};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::{Lease, LeaseRequest};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take a lease, and print its id.
    Take {
        /// The session's id, as `hermes sessions list` shows it.
        session: String,
        #[command(flatten)]
        lifetime: Lifetime,
        /// Why, for Hermes's log.
        #[arg(long, value_name = "TEXT", default_value = "taken on the command line")]
        reason: String,
        /// Who holds it. Taking a lease again as the same holder renews it.
        #[arg(long, value_name = "NAME")]
        holder: Option<String>,
    },
    /// Make a live lease last longer, or less long.
    Renew {
        /// The lease's id.
        id: String,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// End a lease.
    Release {
        /// The lease's id.
        id: String,
    },
    /// List the live leases.
    List {
        /// Only those of this session.
        session: Option<String>,
        /// Print one JSON array.
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Lifetime {
    /// How long it lasts from now; a day at most.
    #[arg(long, value_name = "SECONDS", default_value_t = Lease::DEFAULT_TTL.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=Lease::MAX_TTL.as_secs()))]
    ttl: u64,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut client = Client::connect_or_start(&Home::from_env()?)?;
    let now = crate::hermes::clock::now();
    match args.action {
        Action::Take { session, lifetime, reason, holder } => {
            let holder = holder.unwrap_or_else(|| {
                format!("cli-{}-{}", std::process::id(), (now.fract() * 1e6) as u32)
            });
            say!(
                "{}",
                client
                    .take_lease(LeaseRequest {
                        session,
                        holder,
                        reason,
                        ttl: Duration::from_secs(lifetime.ttl)
                    })?
                    .id
            );
        }
        Action::Renew { id, lifetime } => {
            say!("{}", client.renew_lease(&id, Duration::from_secs(lifetime.ttl))?.id)
        }
        Action::Release { id } => client.release_lease(&id)?,
        Action::List { session, json: true } => output::json(&client.leases(session.as_deref())?)?,
        Action::List { session, json: false } => {
            let leases = client.leases(session.as_deref())?;
            if leases.is_empty() {
                say!("No live leases.");
            }
            for Lease { id, session, holder, reason, expires_at, .. } in leases {
                let left = (expires_at - now).ceil();
                say!(
                    "{id}  {}  {left} s left  {}: {}",
                    session.escape_debug(),
                    holder.escape_debug(),
                    reason.escape_debug()
                );
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
