//! How to start a server, and how to read its log.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::rig::{port::Port, tool::Tool};

/// A server finds its configuration under this name in its working folder.
pub(crate) const CONFIG_FILE: &str = "server.conf";

const LAST_LINES: usize = 8;

/// How to start a server, the same on every host. Kafka's arguments go to `sh`, with its jars in `CLASSPATH`.
/// So do PostgreSQL's, with its programs in `PATH`.
pub(crate) struct Launch {
    pub(crate) tool: Tool,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: &'static [(&'static str, &'static str)],
    pub(crate) config: String,
    pub(crate) ports: Vec<Arc<Port>>,
    pub(crate) log: PathBuf,
}

/// The end of a log, indented, each line after a line break.
pub(super) fn last_lines(log: &Path) -> String {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // The frames of a Java stack trace would crowd out its message.
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('\t')).collect();
    lines[lines.len().saturating_sub(LAST_LINES)..].iter().flat_map(|line| ["\n    ", line]).collect()
}
