//! Gives each scenario its booking, plays it, and has its history judged.

use std::{borrow::Cow, fs, num::NonZero, path::Path, thread};

use futures::future::join_all;
use strum::VariantArray;
use tokio::sync::Semaphore;

use super::{
    cutoff::Cutoff,
    halt::Halt,
    stage::Stage,
    stall::StallMeter,
    steps::play,
    survey::{self, Depth, Misfit, Sighting},
    venue::Venue,
};
use crate::{
    brokers::{Booking, BookingRequest, Stack},
    downstreams::{Datastore, DatastoreRequest, Datastores, http::Purpose},
    history::attach_logs,
    judge::judge,
    model::{Broker, GroupProtocol, HISTORY_FORMAT, Outcome, Policy, Setup, Verdict},
    rig::StackError,
    scenario::{Need, Scenario},
    subject::{Subject, Tls},
};

pub(crate) struct Runner {
    stack: Stack,
    datastores: Datastores,
    /// Starting is the one busy phase of most subjects, and many at once would upset the timing of the rest.
    startups: Semaphore,
    stalls: StallMeter,
}

/// More messages than a survey or the ending of a scenario publishes.
const PROBES: u32 = 1024;

/// What one scenario holds of the run's servers.
struct Lodging {
    booking: Booking,
    datastore: Option<Box<dyn Datastore>>,
}

impl Lodging {
    async fn close(self) {
        tokio::join!(self.booking.close(), join_all(self.datastore.iter().map(|datastore| datastore.close())));
    }
}

pub(crate) fn skip_reason(scenario: &Scenario, subject: &Subject) -> Option<String> {
    scenario.fit(subject).err()
}

impl Runner {
    pub(crate) fn new(stack: Stack) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            datastores: Datastores::new(stack.site()),
            stack,
            startups: Semaphore::new(cores),
            stalls: StallMeter::default(),
        }
    }

    pub(crate) fn stack(&self) -> &Stack {
        &self.stack
    }

    pub(crate) async fn stop(&self) {
        tokio::join!(self.stack.stop(), self.datastores.stop());
    }

    pub(crate) async fn run(&self, scenario: &Scenario, subject: &Subject, folder: &Path) -> Outcome {
        self.run_until(scenario, subject, folder, &Cutoff::default()).await
    }

    pub(crate) async fn run_until(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        folder: &Path,
        cutoff: &Cutoff,
    ) -> Outcome {
        self.try_run(scenario, subject, folder, cutoff).await.unwrap_or_else(|halt| {
            let skipped = matches!(halt, Halt::Skipped(_) | Halt::Stack(StackError::Unsupported(_)));
            let verdict = if skipped { Verdict::Skipped } else { Verdict::Inconclusive };
            Outcome::unjudged(&scenario.id, scenario.broker, verdict, halt.to_string())
        })
    }

    async fn try_run(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        folder: &Path,
        cutoff: &Cutoff,
    ) -> Result<Outcome, Halt> {
        let policy = scenario.fit(subject).map_err(Halt::Skipped)?;
        // The reference consumer shows a certificate wherever it is given one.
        let mut subject = Cow::Borrowed(subject);
        if scenario.needs == Some(Need::Certificate) {
            subject.to_mut().deployment.logins.certificate = true;
        }
        let (subject, (lodging, setup)) = (&*subject, self.book(scenario, &subject, policy, folder).await?);
        let outcome = async {
            let venue = Venue::open(
                &setup,
                subject,
                &lodging.booking,
                lodging.datastore.as_deref(),
                folder,
                Purpose::Scenario,
            )?;
            let recorder = venue.recorder.clone();
            let _meter = self.stalls.report_to(recorder.clone());
            tokio::select! {
                () = play(self.stage(venue), scenario) => {}
                () = cutoff.watch(&setup, &recorder, &lodging.booking) => {}
            }
            let records = recorder.since(0);
            let mut outcome = judge(&setup, &records);
            attach_logs(&mut outcome.violations, folder, &records);
            Ok(outcome)
        };
        let outcome = outcome.await;
        lodging.close().await;
        outcome
    }

    async fn book(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        policy: Policy,
        folder: &Path,
    ) -> Result<(Lodging, Setup), Halt> {
        fs::create_dir_all(folder)?;
        let request = BookingRequest {
            broker: scenario.broker,
            partitions: scenario.partitions,
            login: scenario.login_of(subject),
            dead_letter: policy.has_destination(),
            output: subject.deployment.downstreams.output.clone(),
            own_broker: scenario.kills_broker(),
            source_hint: scenario.source.clone(),
            free_sources: scenario.fewest_sources(),
            fixed: subject.deployment.names.clone(),
            logs: folder.to_owned(),
        };
        let booking = self.stack.book(request).await?;
        let setup = setup(scenario, subject, policy, &booking);
        let request = DatastoreRequest {
            own_server: scenario.kills_database(),
            messages: scenario.messages() + PROBES,
            logs: folder,
        };
        match self.datastores.open(subject, request).await {
            Ok(datastore) => Ok((Lodging { booking, datastore }, setup)),
            Err(error) => {
                booking.close().await;
                Err(error.into())
            }
        }
    }

    /// Runs the subject on a few messages, with no fault. The error is a failure on Ackid's side.
    pub(crate) async fn watch(
        &self,
        subject: &Subject,
        broker: Broker,
        depth: Depth,
        folder: &Path,
    ) -> Result<Sighting, Halt> {
        let scenario = survey::scenario(subject, broker);
        let (lodging, setup) = self.book(&scenario, subject, subject.policy.over(&scenario.policy), folder).await?;
        let sighting = async {
            let venue =
                Venue::open(&setup, subject, &lodging.booking, lodging.datastore.as_deref(), folder, Purpose::Survey)?;
            let _meter = self.stalls.report_to(venue.recorder.clone());
            survey::play(self.stage(venue), depth).await
        };
        let sighting = sighting.await;
        lodging.close().await;
        sighting
    }

    /// The subject with its habits, or how it does not fit its file.
    pub(crate) async fn survey(&self, subject: &Subject, brokers: &[Broker], logs: &Path) -> Result<Subject, Misfit> {
        let request = DatastoreRequest { own_server: false, messages: PROBES, logs };
        if let Some(datastore) = self.datastores.open(subject, request).await? {
            datastore.close().await;
        }
        let mut known = subject.clone();
        let brokers = brokers.iter().filter(|broker| !subject.is_reference && subject.brokers.contains(broker));
        // One at a time, since it may have a fixed port. NATS is up long before Kafka.
        for &broker in brokers.rev() {
            match self.watch(subject, broker, Depth::Fit, &survey::folder(logs, broker)).await {
                Ok(sighting) => {
                    survey::check(&sighting, subject)?;
                    known.habits.insert(broker, sighting.habits());
                }
                Err(Halt::Stack(error @ StackError::BadSchema(_))) => return Err(error.into()),
                // The scenarios will say what is wrong with a broker.
                Err(_) => {}
            }
        }
        Ok(known)
    }

    /// Asks a surveyed subject for each group protocol, and notes those that it does not speak.
    pub(crate) async fn survey_protocols(&self, subject: &mut Subject, logs: &Path) {
        let is_free = subject.policy.group_protocol.is_none();
        for (broker, mut habits) in subject.habits.clone() {
            let Some(usual) = habits.protocol.filter(|_| is_free) else { continue };
            for (index, &wanted) in GroupProtocol::VARIANTS.iter().enumerate().filter(|(_, own)| **own != usual) {
                let mut asked = subject.clone();
                asked.policy.group_protocol = Some(wanted);
                let is_refused = match self.watch(&asked, broker, Depth::Fit, &survey::folder(logs, broker)).await {
                    Ok(sighting) => sighting.habits().protocol != Some(wanted),
                    Err(halt) => matches!(halt, Halt::Skipped(_)),
                };
                habits.refused[index] = is_refused.then_some(wanted);
            }
            subject.habits.insert(broker, habits);
        }
    }

    pub(crate) fn stage<'a>(&'a self, venue: Venue<'a>) -> Stage<'a> {
        Stage::new(venue, &self.startups)
    }
}

fn setup(scenario: &Scenario, subject: &Subject, policy: Policy, booking: &Booking) -> Setup {
    Setup {
        format: HISTORY_FORMAT,
        scenario: scenario.id.clone(),
        about: scenario.about.trim().to_owned(),
        broker: scenario.broker,
        subject: subject.name.clone(),
        inputs: booking.names().inputs.clone(),
        batches: subject.deployment.handler.batch || subject.habits(scenario.broker).batches,
        claims: subject.deployment.downstreams.claims(),
        group: booking.names().group.clone(),
        partitions: scenario.partitions,
        departures: policy.departures(&scenario.policy, scenario.broker),
        policy,
        timeouts: subject.timeouts,
        targets: scenario.targets(subject),
        waived: subject.unsupported.clone(),
        expectations: scenario.expectations.clone(),
        supervised: subject.deployment.supervised,
        tls: scenario.tls || subject.tls == Some(Tls::Required),
        random: scenario.random,
        headers: subject.deployment.message.headers.clone(),
    }
}
