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
    pub(super) description: String,
}

impl Installed {
    pub(super) async fn prepare(tools: &[Tool], notify: &Notify) -> Result<Self> {
        // Whatever is missing is reported before a long download, not after it.
        let java = if tools.contains(&Tool::Kafka) { Some(cache::java().await?.0) } else { None };
        let places = tools.iter().map(|&tool| cache::locate(tool)).collect::<Result<Vec<_>>>()?;
        let (mut paths, mut versions) = (HashMap::new(), Vec::new());
        for (&tool, place) in tools.iter().zip(places) {
            versions.push(match &place {
                Place::Given(path) => format!("{tool} from {}", path.display()),
                _ => format!("{tool} {}", tool.version()?),
            });
            let path = match place {
                Place::Given(path) | Place::Cached(path) => path,
                Place::Fetchable { with } => cache::fetch(tool, &with, notify).await?,
            };
            paths.insert(tool, path);
        }
        Ok(Self { paths, java, description: format!("local: {}", versions.join(", ")) })
    }

    pub(super) fn launch(&self, launch: &Launch) -> Result<Process> {
        let unprepared = || StackError::Unsupported(format!("this run was started without {}", launch.tool));
        let path = self.paths.get(&launch.tool).ok_or_else(unprepared)?;
        let mut command = Command::new(if launch.tool == Tool::Kafka { "/bin/sh".as_ref() } else { path.as_path() });
        if let (Tool::Kafka, Some(java)) = (launch.tool, &self.java) {
            command.env("JAVA", java).env("CLASSPATH", path.join("*"));
        }
        let folder = Folder::new().to("create a server's temporary folder")?;
        let log = File::create(&launch.log).to("create a server's log")?;
        command.args(&launch.arguments).envs(launch.environment.iter().copied());
        command.current_dir(folder.path()).process_group(0).stdin(Stdio::null());
        command.stdout(log.try_clone().to("create a server's log")?).stderr(log);
        let mut process = Process { running: None, command, folder };
        process.configure(&launch.config)?;
        process.start()?;
        Ok(process)
    }
}

/// Dropping it kills the server and then removes its data.
pub(super) struct Process {
    running: Option<(Guard, Child)>,
    command: Command,
    folder: Folder,
}

impl Process {
    pub(super) fn configure(&self, config: &str) -> Result<()> {
        fs::write(self.folder.path().join(CONFIG_FILE), config).to("write a server's configuration")
    }

    pub(super) fn start(&mut self) -> Result<()> {
        let child = self.command.spawn().to("start a server")?;
        self.running = Some((reaper::watch_group(child.id().unwrap_or_default()).to("watch a server")?, child));
        Ok(())
    }

    pub(super) async fn stop(&mut self, signal: Signal) -> Result<()> {
        if let Some((guard, mut child)) = self.running.take() {
            guard.signal(signal);
            child.wait().await.to("stop a server")?;
        }
        Ok(())
    }

    /// How it ended, if it did so unasked.
    pub(super) fn death(&mut self) -> Option<String> {
        Some(self.running.as_mut()?.1.try_wait().ok()??.to_string())
    }
}
