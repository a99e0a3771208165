//! Runs servers as child processes.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
};

use nix::sys::signal::Signal;
use tokio::process::{Child, Command};

use super::{
    cache::{self, Place},
    launch::{CONFIG_FILE, Launch},
    postgres::Installation,
    undertaker::Undertaker,
};
use crate::rig::{
    error::{Context, Result, StackError},
    notify::Notify,
    reaper::{self, Folder, Guard},
    tool::Tool,
};

/// The jars and binaries that a run needs, all present.
pub(crate) struct Installed {
    paths: HashMap<Tool, PathBuf>,
    java: Option<PathBuf>,
    postgres: Option<Installation>,
    pub(super) description: String,
}

impl Installed {
    pub(super) async fn prepare(tools: &[Tool], notify: &Notify) -> Result<Self> {
        // Whatever is missing is reported before a long download, not after it.
        let java = if tools.contains(&Tool::Kafka) { Some(cache::java().await?.0) } else { None };
        let places = tools.iter().map(|&tool| cache::locate(tool)).collect::<Result<Vec<_>>>()?;
        let mut versions = Vec::new();
        for (&tool, place) in tools.iter().zip(&places) {
            versions.push(match place {
                Place::Given(path) => format!("{tool} from {}", path.display()),
                _ => format!("{tool} {}", tool.version()?),
            });
        }
        let find = |(&tool, place)| async move {
            Ok::<_, StackError>(match place {
                Place::Given(path) | Place::Cached(path) => (tool, path),
                Place::Fetchable { with } => (tool, cache::fetch(tool, &with, notify).await?),
            })
        };
        let paths = futures::future::try_join_all(tools.iter().zip(places).map(find)).await?.into_iter().collect();
        Ok(Self { paths, java, postgres: None, description: format!("local: {}", versions.join(", ")) })
    }

    pub(super) async fn postgres() -> Result<Self> {
        let found = Installation::find().await?;
        Ok(Self { paths: HashMap::new(), java: None, description: found.to_string(), postgres: Some(found) })
    }

    fn command_and_folder(&self, tool: Tool) -> Result<(Command, Folder)> {
        if let (Tool::Postgres, Some(postgres)) = (tool, &self.postgres) {
            return postgres.shell_and_folder();
        }
        let unprepared = || StackError::Unsupported(format!("this run was started without {tool}"));
        let path = self.paths.get(&tool).ok_or_else(unprepared)?;
        let mut command = Command::new(if tool == Tool::Kafka { "/bin/sh".as_ref() } else { path.as_path() });
        if let (Tool::Kafka, Some(java)) = (tool, &self.java) {
            command.env("JAVA", java).env("CLASSPATH", path.join("*"));
        }
        Ok((command, Folder::new().to("create a server's temporary folder")?))
    }

    pub(super) fn launch(&self, launch: &Launch) -> Result<Process> {
        let (mut command, folder) = self.command_and_folder(launch.tool)?;
        let log = File::create(&launch.log).to("create a server's log")?;
        command.args(&launch.arguments).envs(launch.environment.iter().copied());
        command.current_dir(folder.path()).process_group(0).stdin(Stdio::null());
        command.stdout(log.try_clone().to("create a server's log")?).stderr(log);
        let mut process = Process { undertaker: None, running: None, tool: launch.tool, command, folder };
        process.configure(&launch.config)?;
        process.start()?;
        Ok(process)
    }
}

/// Dropping it kills the server and then removes its data.
pub(super) struct Process {
    /// First, since it must act before the guard does.
    undertaker: Option<Undertaker>,
    running: Option<(Guard, Child)>,
    tool: Tool,
    command: Command,
    folder: Folder,
}

impl Process {
    pub(super) fn configure(&self, config: &str) -> Result<()> {
        fs::write(self.folder.path().join(CONFIG_FILE), config).to("write a server's configuration")
    }

    pub(super) fn start(&mut self) -> Result<()> {
        let child = self.command.spawn().to("start a server")?;
        let group = child.id().unwrap_or_default();
        self.running = Some((reaper::watch_group(group).to("watch a server")?, child));
        if self.tool == Tool::Postgres {
            self.undertaker = Some(Undertaker::new(group, self.folder.path()).to("watch a server")?);
        }
        Ok(())
    }

    pub(super) async fn stop(&mut self, signal: Signal) -> Result<()> {
        if let Some((guard, child)) = &mut self.running {
            guard.signal(signal);
            child.wait().await.to("stop a server")?;
        }
        self.undertaker = None;
        self.running = None;
        Ok(())
    }

    /// Ends it as fast as leaves nothing behind but its folder.
    pub(super) async fn end(&mut self) {
        if let Some(undertaker) = self.undertaker.take() {
            let _ = tokio::task::spawn_blocking(|| drop(undertaker)).await;
        }
        let _ = self.stop(Signal::SIGKILL).await;
    }

    /// How it ended, if it did so unasked.
    pub(super) fn death(&mut self) -> Option<String> {
        Some(self.running.as_mut()?.1.try_wait().ok()??.to_string())
    }
}
