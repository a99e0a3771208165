//! Gives each run its source, and plays it again until its backlog is large enough to last.

use std::path::Path;

use super::{
    case::Case,
    options::Settings,
    profile::{Load, Profile},
    results::Run,
    schedule::schedule,
    trial::{Turn, measure},
    workload::Workload,
};
use crate::{
    brokers::{Booking, BookingRequest},
    command::BROKER_LOGS,
    rig::StackError,
    runner::Runner,
    subject::Subject,
};

pub(super) const MAX_GIBIBYTES: u64 = 8;
const FIRST_BACKLOG_BYTES: u32 = 8 << 20;
/// A backlog that ran out is made this much larger than the goodput so far calls for.
const HEADROOM: f64 = 1.3;

fn workload(case: &Case, settings: &Settings) -> Workload {
    Workload { settings: *settings, broker: case.broker, has_errors: case.profile.has_errors(), feeds: 1, inputs: 1 }
}

pub(super) fn first_size(case: &Case, settings: &Settings) -> u32 {
    match case.load {
        Load::Backlog => settings.messages.unwrap_or(FIRST_BACKLOG_BYTES / settings.size),
        Load::Rate => workload(case, settings).due_before(case.profile.length(settings.duration)),
    }
}

pub(super) fn most_messages(settings: &Settings) -> u32 {
    ((MAX_GIBIBYTES << 30) / u64::from(settings.size)) as u32
}

pub(super) struct Sources<'a> {
    runner: &'a Runner,
    folder: &'a Path,
    /// A backlog without failing messages serves one run after another, as publishing takes as long as draining.
    kept: Option<Source>,
    /// The backlogs that were found to last.
    sizes: Vec<(Case, u32)>,
}

struct Source {
    booking: Booking,
    published: u32,
}

impl<'a> Sources<'a> {
    pub(super) fn new(runner: &'a Runner, folder: &'a Path) -> Self {
        Self { runner, folder, kept: None, sizes: Vec::new() }
    }

    pub(super) async fn run(&mut self, turn: Turn<'_>) -> Result<Run, String> {
        let Turn { case, settings, seed, terminal, .. } = turn;
        let known = self.sizes.iter().rfind(|(own, _)| own == case && case.load == Load::Backlog);
        let mut messages = known.map_or(first_size(case, &settings), |(_, size)| *size);
        let length = case.profile.length(settings.duration).as_secs_f64();
        loop {
            let (run, had) = self.attempt(turn, messages).await?;
            let ran_out = run.seconds < length - 0.01 && run.lost == 0;
            if ran_out && settings.messages.is_none() && had < most_messages(&settings) {
                // A short run says little about the goodput, so the backlog grows by steps.
                let wanted = (run.goodput * length * HEADROOM).clamp(f64::from(had) * HEADROOM, f64::from(had) * 30.0);
                messages = (wanted as u32).min(most_messages(&settings));
                terminal.note(&format!("  the backlog ran out; trying again with {messages} messages"));
            } else if ran_out && run.faults.is_empty() && !schedule(case.profile, settings.duration, seed).is_empty() {
                return Err("the backlog ran out before the first fault; raise --messages".to_owned());
            } else {
                self.sizes.push((case.clone(), messages));
                return Ok(run);
            }
        }
    }

    /// Also gives the number of messages, which a kept backlog may have more of.
    async fn attempt(&mut self, turn: Turn<'_>, messages: u32) -> Result<(Run, u32), String> {
        let Turn { case, subject, settings, .. } = turn;
        let (service, workload) = (&subject.deployment, workload(case, &settings));
        let (feeds, inputs) =
            (service.names.feeds(case.broker).len().max(1) as u32, service.names.source.len().max(1) as u32);
        let workload = Workload { feeds, inputs, ..workload };
        if messages > service.message.most_ids() {
            return Err(format!("the id in the sample has no room for {messages} messages; take one with a larger id"));
        }
        let is_standard = !service.names.any()
            && service.message.is_standard()
            && service.logins.method(case.broker).is_none()
            && subject.claims_destination();
        let stops_nodes = case.profile == Profile::Failover;
        let may_share = is_standard && case.load == Load::Backlog && !workload.has_errors && !stops_nodes;
        // It would wait for ever to have the cluster to itself.
        if let Some(kept) = self.kept.take_if(|_| stops_nodes) {
            kept.booking.close().await;
        }
        let mut source = match self.kept.take_if(|_| may_share) {
            Some(kept) => kept,
            None => self.open(subject, workload, stops_nodes).await.map_err(|error| error.to_string())?,
        };
        let measured = async {
            if case.load == Load::Backlog {
                let published = workload.publish(&source.booking, source.published..messages, &service.message).await;
                published.map_err(|error| error.to_string())?;
            }
            source.published = source.published.max(messages);
            measure(self.runner, turn, &source.booking, (workload, source.published)).await
        };
        let measured = measured.await.map(|run| (run, source.published));
        // One run's dead letters must not account for the next one's losses.
        if may_share && measured.as_ref().is_ok_and(|(run, _)| run.dead_letters == 0 && run.lost == 0) {
            self.kept = Some(source);
        } else {
            source.booking.close().await;
        }
        measured
    }

    async fn open(&self, subject: &Subject, workload: Workload, stops_nodes: bool) -> Result<Source, StackError> {
        let request = BookingRequest {
            broker: workload.broker,
            partitions: workload.partitions() as i32,
            login: subject.deployment.logins.method(workload.broker),
            free_sources: 1,
            dead_letter: subject.claims_destination(),
            output: None,
            own_broker: stops_nodes,
            source_hint: "bench".to_owned(),
            fixed: subject.deployment.names.clone(),
            logs: self.folder.join(BROKER_LOGS),
        };
        Ok(Source { booking: self.runner.stack().book(request).await?, published: 0 })
    }
}
