//! The state of one running scenario, and the loop over its steps.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::{
    Halt, controls::Remote, endpoint::Endpoint, handler::Handler, instances::Instance, silence::Silence,
    waiting::Patience,
};
use crate::{
    Subject,
    bench::Ledger,
    fault::Fault,
    history::{Event, FaultId, GroupState, Record, Recorder, Setup},
    judge::Time,
    scenario::{Healing, Scenario, Start, Step},
    stack::Lease,
    tap::{Certificates, Tap, TapConfig},
};

pub(crate) const AUTHORITY_FILE: &str = "ackid-ca.pem";

pub(super) struct Stage<'a> {
    pub(super) setup: &'a Setup,
    pub(super) subject: &'a Subject,
    pub(super) folder: &'a Path,
    pub(super) lease: &'a Lease,
    pub(super) startups: &'a Semaphore,
    pub(super) recorder: Recorder,
    /// The history so far, copied out so that reading it holds nobody up.
    pub(super) records: Vec<Record>,
    pub(super) tap: Tap,
    /// The certificate that the subject is to trust, if it connects with TLS.
    pub(super) authority: Option<PathBuf>,
    pub(super) handler: Arc<Handler>,
    /// One for each process, which is how calls are attributed.
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) remotes: Vec<Arc<Remote>>,
    pub(super) instances: BTreeMap<String, Instance>,
    pub(super) silences: Vec<Silence>,
    pub(super) processes_started: u32,
    pub(super) partitions: i32,
    pub(super) messages_published: u32,
    pub(super) faults_injected: u32,
    pub(super) unhealed: Vec<(FaultId, Fault)>,
    /// The fault that stopped a node, until the others have taken over.
    pub(super) failing_over: Option<FaultId>,
    pub(super) observed: BTreeMap<String, GroupState>,
    /// When the broker and Toxiproxy were last seen alive.
    pub(super) healthy: Time,
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        setup: &'a Setup,
        subject: &'a Subject,
        folder: &'a Path,
        lease: &'a Lease,
        recorder: Recorder,
        startups: &'a Semaphore,
        ledger: Option<Arc<Ledger>>,
    ) -> io::Result<Self> {
        let tls = setup.tls.then(|| Certificates::for_host(&subject.deployment.reach.host)).transpose()?;
        let authority = tls.as_ref().map(|certificates| {
            let file = path::absolute(folder.join(AUTHORITY_FILE))?;
            fs::write(&file, &certificates.authority).map(|()| file)
        });
        let bulk = ledger.is_some();
        let handler = Arc::new(Handler::new(recorder.clone(), ledger));
        let tap = Tap::new(TapConfig {
            broker: setup.broker,
            upstream: lease.nodes().iter().map(|node| (node.id, node.address)).collect(),
            source: setup.source.clone(),
            dead_letter: lease.names().dead_letter.clone().filter(|_| !bulk),
            bulk,
            tls,
            reach: subject.deployment.reach.clone(),
            recorder: recorder.clone(),
        });
        Ok(Self {
            authority: authority.transpose()?,
            setup,
            subject,
            folder,
            lease,
            startups,
            recorder,
            records: Vec::new(),
            tap,
            endpoints: Vec::new(),
            remotes: Vec::new(),
            handler,
            instances: BTreeMap::new(),
            silences: Vec::new(),
            processes_started: 0,
            partitions: setup.partitions,
            messages_published: 0,
            faults_injected: 0,
            unhealed: Vec::new(),
            failing_over: None,
            observed: BTreeMap::new(),
            healthy: Time::ZERO,
        })
    }

    /// Always closes the history.
    pub(super) async fn play(mut self, scenario: &Scenario) {
        let mut result = self.steps(scenario).await;
        if let Err(Halt::GaveUp(reason)) = result {
            self.recorder.record(Event::GaveUp { reason: reason + &self.last_output() });
            result = Ok(());
        }
        if result.is_ok() {
            result = self.ending().await;
        }
        // A dead broker explains whatever else went wrong.
        let last = match self.check_health().await.and(result) {
            Ok(()) => Event::Ended,
            Err(Halt::Skipped(reason)) => Event::Skipped { reason },
            Err(Halt::VoidSince(reason, trusted)) => Event::Voided { reason, trusted },
            Err(halt) => Event::Voided { reason: halt.to_string(), trusted: self.healthy },
        };
        self.recorder.record(last);
        self.clean_up().await;
    }

    pub(super) async fn clean_up(self) {
        join_all(self.remotes.iter().map(|remote| remote.clean_up())).await;
        join_all(self.instances.values().map(|instance| instance.process.family.kill())).await;
    }

    async fn steps(&mut self, scenario: &Scenario) -> Result<(), Halt> {
        let first = scenario.first_instances().map(|instance| Start { instance, ..Start::default() });
        self.start_together(first.collect()).await?;
        // Publishes in a row go out together, so that the subject meets them in one batch.
        let together = |left: &Step, right: &Step| match (left, right) {
            (Step::Publish(left), Step::Publish(right)) => {
                (left.codec, left.transaction, right.transaction) == (right.codec, None, None)
            }
            _ => false,
        };
        for steps in scenario.steps.chunk_by(together) {
            let timers = self.look(|groups| groups.iter().map(|facts| facts.timers.as_policy()).collect::<Vec<_>>());
            timers.iter().try_for_each(|shown| scenario.accepts(shown)).map_err(Halt::Skipped)?;
            self.step(steps).await?;
        }
        Ok(())
    }

    async fn step(&mut self, steps: &[Step]) -> Result<(), Halt> {
        match &steps[0] {
            Step::Publish(_) => {
                let publishes = steps
                    .iter()
                    .filter_map(|step| if let Step::Publish(publish) = step { Some(&**publish) } else { None });
                self.publish(publishes.collect()).await?;
            }
            Step::Await(awaited) => self.awaited(awaited).await?,
            Step::Release(release) => self.handler.release(&release.name, release.answer),
            Step::Watch(window) => {
                let length = self.length_of(*window);
                self.wait(Patience::For(length), |_, _| false).await?;
            }
            Step::Start(start) => self.start(start).await?,
            Step::Signal { instance, signal } => self.signal(instance, *signal).await?,
            Step::Inject { fault, instance } => self.inject(fault, instance.as_deref()).await?,
            Step::Heal(Healing::All) => self.heal().await?,
            Step::Heal(Healing::Requests) => self.heal_requests()?,
            Step::Grow(partitions) => self.grow(*partitions).await?,
            Step::Truncate => {
                self.await_failover().await?;
                self.recorder.record(Event::Truncated);
                self.lease.truncate().await?;
            }
        }
        Ok(())
    }
}
