//! Starts, signals and restarts the subject's instances.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::process::Command;

use super::{
    Halt,
    controls::Remote,
    endpoint::{BULK_PATH, Endpoint},
    output::Output,
    process::Process,
    silence::Silence,
    stage::Stage,
    waiting::Patience,
};
use crate::{
    Broker,
    history::{Event, ProcessId, Signal},
    judge::Facts,
    policy::Policy,
    scenario::Start,
    stack::{Port, random_word},
};

/// A subject that starts slowly, or never, lets the next one go ahead after this.
const STARTUP_TURN: Duration = Duration::from_secs(3);
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a group gets to notice a new partition by itself.
const DISCOVERY: Duration = Duration::from_secs(2);

pub(super) struct Instance {
    pub(super) start: Start,
    pub(super) group: String,
    pub(super) process: Process,
    pub(super) runs: u32,
    _port: Port,
}

fn has_exited(groups: &[Facts], id: ProcessId) -> bool {
    groups.iter().filter_map(|facts| facts.processes.get(&id)).any(|process| process.exited.is_some())
}

impl Stage<'_> {
    /// Returns once every instance has its share of the source.
    pub(super) async fn start_together(&mut self, starts: Vec<Start>) -> Result<(), Halt> {
        for start in &starts {
            self.start(start).await?;
        }
        if starts.len() > 1 {
            return self.await_balance().await;
        }
        // One instance needs no group, if it assigns itself the partitions.
        let working = |facts: &Facts| {
            let fetches =
                facts.processes.values().any(|process| process.exited.is_none() && !process.fetches.is_empty());
            fetches || !facts.is_kafka() || facts.processes.values().any(|process| process.rejected().is_some())
        };
        if !starts.is_empty() {
            self.wait(Patience::Recovery, |groups, _| {
                groups.iter().all(|facts| working(facts) || facts.balanced().is_some())
            })
            .await?;
        }
        Ok(())
    }

    /// Returns once the instance has asked the broker for work, or had its login rejected.
    pub(super) async fn start(&mut self, start: &Start) -> Result<(), Halt> {
        self.observe().await;
        // An instance that joins work in flight must not queue, or the moment that it is meant for would pass.
        let is_joining = self.processes_started > 0 && self.messages_published > 0;
        let turn = if is_joining { None } else { Some(self.startups.acquire().await) };
        let id = self.spawn(start).await?;
        // A supervisor may replace the process meanwhile.
        let is_own = |facts: &Facts, run: ProcessId| run >= id && facts.instance(run) == start.instance;
        let is_up = |groups: &[Facts]| {
            groups.iter().any(|facts| {
                facts
                    .processes
                    .iter()
                    .any(|(run, process)| is_own(facts, *run) && process.ready.or(process.rejected()).is_some())
            })
        };
        let is_over = |facts: &Facts| {
            let last = facts.processes.iter().rfind(|(run, _)| is_own(facts, **run));
            last.is_some_and(|(_, process)| {
                process.exited.is_some() && !(facts.setup.supervised && facts.earns_restart(process))
            })
        };
        let startup = self.setup.timeouts.startup;
        let decided = |groups: &[Facts], _| is_up(groups) || groups.iter().any(is_over);
        let quick = self.wait(Patience::For(STARTUP_TURN.min(startup)), decided).await?;
        drop(turn);
        let in_time = quick || self.wait(Patience::For(startup.saturating_sub(STARTUP_TURN)), decided).await?;
        if self.look(is_up) {
            return Ok(());
        }
        let status = self.records.iter().find_map(|record| match &record.event {
            Event::Exited { process, status } if *process == id && in_time => Some(status),
            _ => None,
        });
        let cause = match status {
            Some(status) => format!("exited ({status}) before it asked the broker for work"),
            None => format!(
                "did not ask the broker for work within {}; check that it uses ACKID_SERVERS, or raise timeouts.startup",
                humantime::format_duration(startup)
            ),
        };
        Err(Halt::Void(format!("instance {} {cause}{}", start.instance, self.last_output())))
    }

    pub(super) async fn spawn(&mut self, start: &Start) -> Result<ProcessId, Halt> {
        let id = ProcessId(self.processes_started);
        self.processes_started += 1;
        let runs = self.instances.get(&start.instance).map_or(1, |earlier| earlier.runs + 1);
        let group = start.group.iter().fold(self.setup.group.clone(), |group, suffix| format!("{group}-{suffix}"));
        let attempts = start.attempts.map(u16::from);
        let policy = Policy { attempts: attempts.map(u64::from), ..Policy::default() }.over(&self.setup.policy);
        let service = &self.subject.deployment;
        if service.precreated_durable && self.instances.values().all(|instance| instance.group != group) {
            self.lease.create_durable(&group, &policy).await?;
        }
        let endpoint = Endpoint::open(self.handler.clone(), id, service.clone()).await.map_err(|error| {
            let interface = service.reach.interface;
            Halt::Void(format!("cannot listen on {interface}: {error}; check `listen_on` and the limit on open files"))
        })?;
        let servers = self.tap.open(id, &group).await?;

        let port = Port::free()?;
        let mut variables = self.variables(&endpoint, start, &group, &servers);
        let word = format!("ackid-{}", random_word(12));
        let mark = format!("ACKID_PROCESS={word}");
        variables.extend([("ACKID_PORT", port.number().to_string()), ("ACKID_PROCESS", word)]);
        variables.extend(policy.variables(self.setup.broker));
        let environment = self.subject.environment(variables);
        let mut command = Command::new(&self.subject.command.program);
        command.args(self.subject.command.arguments(&environment)).current_dir(&self.subject.folder);
        for name in self.subject.uninherited() {
            command.env_remove(name);
        }
        command.envs(environment.clone());
        let remote = Arc::new(Remote::new(self.subject, environment)?);
        self.remotes.push(remote.clone());
        self.endpoints.push(endpoint);

        let password = self.lease.names().login.as_ref().map(|login| login.password.clone());
        let output = Output::create(&self.folder.join(format!("instance-{}-{runs}.log", start.instance)), password)?;
        self.handler.expect_caller(id, &group, policy.attempts(self.setup.broker));
        self.recorder.record(Event::Started {
            process: id,
            instance: start.instance.clone(),
            group: group.clone(),
            attempts,
        });
        let process = Process::spawn(id, command, mark, remote, output, self.recorder.clone()).map_err(|error| {
            Halt::Void(format!(
                "{} could not be started: {error}; check the subject's command",
                self.subject.command.program.display()
            ))
        })?;
        self.instances
            .insert(start.instance.clone(), Instance { start: start.clone(), group, process, runs, _port: port });
        Ok(id)
    }

    fn variables(
        &self,
        endpoint: &Endpoint,
        start: &Start,
        group: &str,
        servers: &[SocketAddr],
    ) -> Vec<(&'static str, String)> {
        let names = self.lease.names();
        let scheme = if self.setup.broker == Broker::Nats { "nats://" } else { "" };
        let service = &self.subject.deployment;
        let servers: Vec<_> =
            servers.iter().map(|server| format!("{scheme}{}", service.reach.advertise(*server))).collect();
        let base_url = format!("http://{}", service.reach.advertise(endpoint.address));
        let mut variables = vec![
            ("ACKID_BROKER", self.setup.broker.to_string()),
            ("ACKID_SERVERS", servers.join(",")),
            ("ACKID_SOURCE", names.source.clone()),
            ("ACKID_GROUP", group.to_owned()),
            ("ACKID_HANDLER_URL", format!("{base_url}{}", service.downstream.route.path())),
            ("ACKID_HANDLER_BASE_URL", base_url.clone()),
            ("ACKID_INSTANCE", start.instance.clone()),
        ];
        // A body of the subject's own shape cannot say how its call ends.
        if self.handler.ledger.is_some() && service.message.body.is_none() {
            variables.push(("ACKID_BULK_URL", base_url + BULK_PATH));
        }
        variables.extend(names.dead_letter.clone().map(|destination| ("ACKID_DEAD_LETTER", destination)));
        variables.extend(self.authority.as_ref().map(|file| ("ACKID_TLS_CA", file.display().to_string())));
        if let Some(login) = &names.login {
            let password = if start.wrong_password { format!("not{}", login.password) } else { login.password.clone() };
            variables.extend([("ACKID_USERNAME", login.username.clone()), ("ACKID_PASSWORD", password)]);
        }
        variables
    }

    pub(super) async fn signal(&mut self, instance: &str, signal: Signal) -> Result<(), Halt> {
        if self.setup.supervised {
            // Or the signal would miss an instance that is between two runs.
            let is_down = |facts: &Facts| {
                facts
                    .processes
                    .values()
                    .rfind(|run| run.instance == instance)
                    .is_some_and(|run| facts.earns_restart(run))
            };
            self.wait(Patience::For(KILL_TIMEOUT), |groups, _| !groups.iter().any(is_down)).await?;
        }
        self.check_silences()?;
        let Some(Instance { process, .. }) = self.instances.get_mut(instance) else { return Ok(()) };
        let (id, ordered) = (process.id, self.recorder.now());
        self.silences.retain(|silence| silence.process != id || silence.signal == Signal::Kill);
        let was_running = process.signal(signal).await;
        let silence = |due| Silence { instance: instance.to_owned(), process: id, signal, ordered, due };
        if signal == Signal::Kill {
            if !self.wait(Patience::For(KILL_TIMEOUT), |groups, _| has_exited(groups, id)).await? {
                return Err(Halt::Void(format!("instance {instance} outlived SIGKILL; check the machine")));
            }
            if !self.tap.drain(id).await {
                return Err(silence(ordered).broken());
            }
        }
        if signal == Signal::Kill || signal == Signal::Pause && was_running {
            self.silences.push(silence(self.recorder.now()));
        }
        Ok(())
    }

    /// An instance that outstays its shutdown timeout is killed, which leaves the rest to the judge.
    pub(super) async fn await_exit(&mut self, instance: &str) -> Result<bool, Halt> {
        let Some(id) = self.instances.get(instance).map(|instance| instance.process.id) else { return Ok(true) };
        let exited = self.wait(Patience::Shutdown(id), |groups, _| has_exited(groups, id)).await?;
        self.signal(instance, Signal::Kill).await?;
        Ok(exited)
    }

    /// Stops every instance that is on duty, and starts them all again.
    pub(super) async fn restart(&mut self, signal: Signal) -> Result<(), Halt> {
        let dismissed = |groups: &[Facts], id| {
            groups.iter().filter_map(|facts| facts.processes.get(&id)).any(|process| process.dismissed().is_some())
        };
        let all: Vec<_> =
            self.instances.values().map(|instance| (instance.start.clone(), instance.process.id)).collect();
        let on_duty = self.look(|groups| all.into_iter().filter(|(_, id)| !dismissed(groups, *id)).collect::<Vec<_>>());
        let starts: Vec<_> = on_duty.into_iter().map(|(start, _)| Start { wrong_password: false, ..start }).collect();
        for start in &starts {
            self.signal(&start.instance, signal).await?;
        }
        for start in &starts {
            self.await_exit(&start.instance).await?;
        }
        for start in &starts {
            self.start(start).await?;
        }
        Ok(())
    }

    pub(super) async fn grow(&mut self, partitions: i32) -> Result<(), Halt> {
        self.recorder.record(Event::Grown { partitions });
        self.lease.grow(partitions).await?;
        self.partitions = partitions;
        // Most clients look for new partitions only every few minutes, and no clause asks for more.
        if !self
            .wait(Patience::For(DISCOVERY), |groups, _| groups.iter().all(|facts| facts.balanced().is_some()))
            .await?
        {
            self.restart(Signal::Terminate).await?;
        }
        self.await_balance().await
    }

    /// The last lines of the instance that started last, or of one that has exited, to end a reason with.
    pub(super) fn last_output(&self) -> String {
        let telling =
            self.instances.values().max_by_key(|instance| (!instance.process.is_running(), instance.process.id));
        let Some(instance) = telling else { return String::new() };
        match instance.process.output.last_lines().as_slice() {
            [] => format!("\nInstance {} printed nothing.", instance.start.instance),
            lines => format!("\nInstance {} last printed:\n  {}", instance.start.instance, lines.join("\n  ")),
        }
    }
}
