//! The subject's instances, and the processes that have run them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::join_all;
use tokio::process::Command;

use super::{
    controls::Remote, environment::variables, halt::Halt, output::Output, process::Process, silence::Silence,
    venue::Venue,
};
use crate::{
    downstreams::http::Endpoint,
    history::log_path,
    model::{Event, Policy, ProcessId},
    rig::{Port, random_word},
    scenario::Start,
};

pub(crate) struct Instance {
    pub(crate) start: Start,
    pub(super) group: String,
    pub(crate) process: Process,
    pub(super) runs: u32,
    _ports: Vec<Port>,
}

#[derive(Default)]
pub(crate) struct Cast {
    pub(crate) instances: BTreeMap<String, Instance>,
    pub(super) processes_started: u32,
    pub(super) silences: Vec<Silence>,
    /// One for each process, which is how calls are attributed.
    endpoints: Vec<Endpoint>,
    remotes: Vec<Arc<Remote>>,
}

impl Cast {
    pub(crate) async fn spawn(
        &mut self,
        venue: &Venue<'_>,
        start: &Start,
        lacks_source: bool,
    ) -> Result<ProcessId, Halt> {
        let id = ProcessId(self.processes_started);
        self.processes_started += 1;
        let runs = self.instances.get(&start.instance).map_or(1, |earlier| earlier.runs + 1);
        let group = start.group.iter().fold(venue.setup.group.clone(), |group, suffix| format!("{group}-{suffix}"));
        let (attempts, policy) = (start.attempts.map(u16::from), policy_of(venue, start));
        let service = &venue.subject.deployment;
        if service.precreated_durable
            && !lacks_source
            && self.instances.values().all(|instance| instance.group != group)
        {
            venue.booking.create_group(&group, &policy).await?;
        }
        let endpoint = Endpoint::open(venue.handler.clone(), id).await.map_err(|error| {
            let interface = service.reach.interface;
            Halt::Void(format!("cannot listen on {interface}: {error}; check `listen_on` and the limit on open files"))
        })?;
        let mut servers = venue.tap.open(id, &group).await?.repeat(1 + usize::from(start.doubled_addresses));
        let dead = start.dead_address.then(|| Port::for_a_tap(service.reach.interface)).transpose()?;
        servers.splice(..0, dead.iter().map(|port| (service.reach.interface, port.number()).into()));

        let port = Port::free()?;
        let mut variables = variables(venue, &endpoint, start, &group, &servers)?;
        if let Some(datastore) = &venue.datastore {
            variables.extend(datastore.open_for(id, &service.reach).await?);
        }
        let word = format!("ackid-{}", random_word(12));
        let mark = format!("ACKID_PROCESS={word}");
        variables.extend([("ACKID_PORT", port.number().to_string()), ("ACKID_PROCESS", word)]);
        variables.extend(policy.variables(venue.setup.broker));
        let environment = venue.subject.environment(variables);
        let mut command = Command::new(&venue.subject.command.program);
        command.args(venue.subject.command.arguments(&environment)).current_dir(&venue.subject.folder);
        for name in venue.subject.uninherited() {
            command.env_remove(name);
        }
        command.envs(environment.clone());
        let remote = Arc::new(Remote::new(venue.subject, environment)?);
        self.remotes.push(remote.clone());
        self.endpoints.push(endpoint);

        let login = venue.booking.names().login.as_ref().map(|login| login.password.as_str());
        let passwords = login
            .into_iter()
            .chain(venue.datastore.as_ref().and_then(|own| own.password()))
            .map(str::to_owned)
            .collect();
        let log = log_path(venue.folder, &start.instance, runs as usize);
        let output = Output::create(&log, passwords, venue.recorder.clone())?;
        venue.director.expect_caller(id, &group, policy.attempts(venue.setup.broker));
        venue.recorder.record(Event::Started {
            process: id,
            instance: start.instance.clone(),
            group: group.clone(),
            attempts,
        });
        if start.dead_address {
            venue.recorder.record(Event::Misdirected { process: id });
        }
        let process = Process::spawn(id, command, mark, remote, output, venue.recorder.clone()).map_err(|error| {
            Halt::Void(format!(
                "{} could not be started: {error}; check the subject's command",
                venue.subject.command.program.display()
            ))
        })?;
        let _ports = dead.into_iter().chain([port]).collect();
        self.instances.insert(start.instance.clone(), Instance { start: start.clone(), group, process, runs, _ports });
        Ok(id)
    }

    /// Makes the durables again, if that is not the subject's job.
    pub(super) async fn precreate_groups(&self, venue: &Venue<'_>) -> Result<(), Halt> {
        for instance in self.instances.values().filter(|_| venue.subject.deployment.precreated_durable) {
            venue.booking.create_group(&instance.group, &policy_of(venue, &instance.start)).await?;
        }
        Ok(())
    }

    pub(super) fn groups(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.instances.values().map(|instance| instance.group.clone()).collect();
        groups.into_iter().collect()
    }

    /// The last lines of the instance that started last, or of one that has exited, to end a reason with.
    pub(crate) fn last_output(&self) -> String {
        let telling =
            self.instances.values().max_by_key(|instance| (!instance.process.is_running(), instance.process.id));
        let Some(instance) = telling else { return String::new() };
        match instance.process.output.last_lines().as_slice() {
            [] => format!("\nInstance {} printed nothing.", instance.start.instance),
            lines => format!("\nInstance {} last printed:\n  {}", instance.start.instance, lines.join("\n  ")),
        }
    }

    pub(crate) async fn clean_up(self) {
        join_all(self.remotes.iter().map(|remote| remote.clean_up())).await;
        join_all(self.instances.values().map(|instance| instance.process.family.kill())).await;
    }
}

fn policy_of(venue: &Venue, start: &Start) -> Policy {
    Policy { attempts: start.attempts.map(|own| own.get().into()), ..Policy::default() }.over(&venue.setup.policy)
}
