//! Plays one run of a benchmark: the load, and the faults at their times.

use std::{fs, ops::Range, path::Path, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{
    aftermath::find_lost,
    case::Case,
    ledger::Ledger,
    options::Settings,
    profile::Load,
    results::{Mark, Run},
    schedule::{Blow, schedule},
    usage::Usage,
    workload::{TICK, Workload},
};
use crate::{
    brokers::Booking,
    downstreams::http::Purpose,
    model::{
        Claims, ConnectionFault, FIRST_LONG_ID, Fault, HISTORY_FORMAT, MessageId, NodeAction, NodeFault, Role,
        Semantics, Setup, Signal,
    },
    report::Terminal,
    rig::random_word,
    runner::{Halt, Patience, Runner, Stage, Venue, send_signal, start_together},
    scenario::Start,
    subject::{Subject, Tls},
};

const SAMPLE_PERIOD: Duration = Duration::from_millis(200);
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);
const LOST_IDS_SHOWN: usize = 5;
const VICTIM: &str = "a";

/// What one run is.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    pub(crate) case: &'a Case,
    pub(crate) subject: &'a Subject,
    pub(crate) settings: Settings,
    pub(crate) seed: u64,
    /// It only measures the capacity, so nothing is drained.
    pub(crate) is_probe: bool,
    pub(crate) folder: &'a Path,
    pub(crate) terminal: &'a Terminal,
}

struct Trial<'a> {
    turn: Turn<'a>,
    stage: Stage<'a>,
    ledger: Arc<Ledger>,
    workload: Workload,
    usage: Usage,
    run: Run,
}

/// `messages` are published already for a backlog, and are yet to be for a fixed rate.
pub(crate) async fn measure(
    runner: &Runner,
    turn: Turn<'_>,
    booking: &Booking,
    (workload, messages): (Workload, u32),
) -> Result<Run, String> {
    let Turn { case, subject, seed, folder, .. } = turn;
    let measure = async {
        fs::create_dir_all(folder)?;
        let (setup, ledger) = (setup(case, subject, booking, workload), Arc::new(Ledger::new(workload, messages)));
        let stage =
            runner.stage(Venue::open(&setup, subject, booking, None, folder, Purpose::Benchmark(ledger.clone()))?);
        stage.venue.catalogue.add_range(FIRST_LONG_ID..FIRST_LONG_ID + messages);
        let mut trial =
            Trial { turn, stage, ledger, workload, usage: Usage::default(), run: Run::empty(case.clone(), seed) };
        let played = trial.play(messages).await;
        trial.stage.cast.clean_up().await;
        played.map(|()| trial.run)
    };
    measure.await.map_err(|halt: Halt| halt.to_string())
}

fn setup(case: &Case, subject: &Subject, booking: &Booking, workload: Workload) -> Setup {
    let names = booking.names();
    Setup {
        about: String::new(),
        format: HISTORY_FORMAT,
        scenario: format!("{}/bench/{}-{}", case.broker, case.profile, case.load),
        broker: case.broker,
        subject: subject.name.clone(),
        inputs: names.inputs.clone(),
        claims: Claims::default(),
        batches: subject.deployment.handler.batch,
        // One backlog serves many runs, each as a group of its own.
        group: subject.deployment.names.group.clone().unwrap_or_else(|| format!("{}-{}", names.group, random_word(6))),
        partitions: workload.partitions() as i32,
        policy: subject.policy.over(&workload.settings.policy()),
        departures: Default::default(),
        timeouts: subject.timeouts,
        targets: Vec::new(),
        waived: subject.unsupported.clone(),
        expectations: Default::default(),
        supervised: subject.deployment.supervised,
        tls: subject.tls == Some(Tls::Required),
        random: false,
        headers: subject.deployment.message.headers.clone(),
    }
}

impl Trial<'_> {
    async fn play(&mut self, messages: u32) -> Result<(), Halt> {
        let Case { profile, load, .. } = self.run.case;
        for fault in profile.link_faults() {
            self.stage.inject(&Fault::Link(fault), None).await?;
        }
        let names = ('a'..='z').take(self.workload.settings.instances.into());
        let starts: Vec<_> = names.map(|name| Start { instance: name.into(), ..Start::default() }).collect();
        let window = match load {
            Load::Backlog => self.drain(&starts).await?,
            Load::Rate => self.keep_up(starts, messages).await?,
        };
        self.usage.sum_up(&mut self.run);
        self.stage.heal().await?;
        let lost = match self.turn.is_probe {
            true => Vec::new(),
            false => find_lost(&mut self.stage, &self.ledger, window.end, &mut self.run, self.turn.terminal).await?,
        };
        // A dead broker, or reports that cannot be read, explain a loss.
        self.stage.check_health().await?;
        self.check_reports()?;
        self.ledger.sum_up(window, &mut self.run);
        self.run.lost = lost.len();
        let shown = lost.iter().take(LOST_IDS_SHOWN);
        self.run.lost_ids = shown
            .map(|number| self.stage.venue.subject.deployment.message.id_text(MessageId(FIRST_LONG_ID + number)))
            .collect();
        Ok(())
    }

    /// The window opens with the first ok call, and closes early if the backlog runs out.
    async fn drain(&mut self, starts: &[Start]) -> Result<Range<Duration>, Halt> {
        for start in starts {
            self.stage.spawn(start).await?;
        }
        let (ledger, startup) = (self.ledger.clone(), self.stage.venue.setup.timeouts.startup);
        let began = || ledger.active().is_some() || ledger.garbage().is_some();
        self.stage
            .wait(Patience::For(startup), |groups, _| began() || groups.iter().all(|facts| facts.has_ended()))
            .await?;
        self.check_reports()?;
        let idle = || Halt::Void(format!("the subject made no ok call{}", self.stage.cast.last_output()));
        let origin = ledger.active().ok_or_else(idle)?.start;
        let end = self.strike(origin).await?;
        Ok(origin..ledger.active().filter(|_| ledger.is_drained()).map_or(end, |active| active.end.min(end)))
    }

    async fn keep_up(&mut self, starts: Vec<Start>, messages: u32) -> Result<Range<Duration>, Halt> {
        start_together(&mut self.stage, starts).await?;
        let (ledger, workload, booking, subject) =
            (self.ledger.clone(), self.workload, self.stage.venue.booking, self.stage.venue.subject);
        let origin = ledger.begin_offering();
        let offer = async {
            let (mut ticks, mut sent) = (interval(TICK), 0);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            while sent < messages {
                ticks.tick().await;
                let due = workload.due_before(ledger.now().saturating_sub(origin)).clamp(sent, messages);
                workload.publish(booking, sent..due, &subject.deployment.message).await?;
                sent = due;
            }
            Ok(())
        };
        let (end, ()) = tokio::try_join!(self.strike(origin), offer)?;
        Ok(origin..end)
    }

    /// Deals the profile's blows, and returns at the end of the window, which it gives.
    async fn strike(&mut self, origin: Duration) -> Result<Duration, Halt> {
        let (profile, duration) = (self.run.case.profile, self.workload.settings.duration);
        for (at, blow) in schedule(profile, duration, self.turn.seed) {
            if !self.watch_until(origin, at).await? && blow != Blow::EndOutage {
                break;
            }
            let now = self.ledger.now().saturating_sub(origin).as_millis() as f64 / 1000.0;
            let mut mark =
                |name: &str| self.run.faults.push(Mark { name: name.into(), from: now, to: now, recovery_ms: None });
            match blow {
                Blow::Reset => {
                    mark("reset");
                    self.stage.inject(&Fault::Connection(ConnectionFault::Reset), None).await?;
                }
                Blow::BeginOutage => {
                    mark("outage");
                    self.stage.inject(&Fault::Connection(ConnectionFault::Refuse), None).await?;
                }
                Blow::EndOutage => {
                    self.stage.heal_latest().await?;
                    self.run.faults.last_mut().into_iter().for_each(|outage| outage.to = now);
                }
                Blow::Kill => {
                    mark("kill");
                    self.kill().await?;
                }
                Blow::KillNode => {
                    mark("failover");
                    let role = if self.run.case.broker.semantics() == Semantics::Log {
                        Role::Leader
                    } else {
                        Role::ConsumerLeader
                    };
                    let fault = NodeFault { action: NodeAction::Kill, role: Some(role), node: None };
                    self.stage.inject(&Fault::Node(fault), None).await?;
                    self.stage.await_failover().await?;
                    let served = self.ledger.now().saturating_sub(origin).as_millis() as f64 / 1000.0;
                    self.run.faults.last_mut().into_iter().for_each(|failover| failover.to = served);
                }
            }
        }
        let length = profile.length(duration);
        self.watch_until(origin, length).await.map(|_| origin + length)
    }

    /// False if the backlog ran out first.
    async fn watch_until(&mut self, origin: Duration, at: Duration) -> Result<bool, Halt> {
        let length = self.run.case.profile.length(self.workload.settings.duration).as_secs_f64();
        loop {
            let families = self.stage.cast.instances.values().map(|instance| instance.process.family.members());
            self.usage.sample(&join_all(families).await.concat());
            if self.run.case.load == Load::Backlog && self.ledger.is_drained() {
                return Ok(false);
            }
            let spent = self.ledger.now().saturating_sub(origin);
            let Some(left) = at.checked_sub(spent) else { return Ok(true) };
            let (seconds, handled) = (spent.as_secs(), self.ledger.handled());
            self.turn.terminal.status(&format!("  {seconds} of {length:.0} s: {handled} messages handled"));
            self.stage.wait(Patience::For(left.min(SAMPLE_PERIOD)), |_, _| false).await?;
        }
    }

    /// A message that was settled and not yet reported would look lost. So the instance is cut off from the broker
    /// first, and killed once it has reported all that it can have settled.
    async fn kill(&mut self) -> Result<(), Halt> {
        self.stage.inject(&Fault::Connection(ConnectionFault::Hold), Some(VICTIM)).await?;
        let victim = &self.stage.cast.instances[VICTIM];
        if victim.process.is_running()
            && timeout(REPORT_TIMEOUT, self.ledger.caught_up(victim.process.id)).await.is_err()
        {
            return Err(Halt::Void(
                "the subject stopped reporting; it must report when it has no call to tell, too".into(),
            ));
        }
        let start = victim.start.clone();
        send_signal(&mut self.stage, VICTIM, Signal::Kill).await?;
        self.stage.heal_latest().await?;
        self.stage.spawn(&start).await.map(drop)
    }

    fn check_reports(&self) -> Result<(), Halt> {
        let wrong =
            |line| format!("the subject reported {line:?}; a line is an id, a space and the microseconds since 1970");
        self.ledger.garbage().map_or(Ok(()), |line| Err(Halt::Void(wrong(line))))
    }
}
