//! `ackid doctor`.

use std::process::ExitCode;

use tokio::runtime::Runtime;

use crate::{
    command::{Problem, exit},
    report::{Conclusion, Terminal, escape},
    rig::{Backend, diagnose},
};

/// `ackid doctor`.
pub fn doctor(backend: Backend) -> ExitCode {
    exit(Runtime::new().map_err(Problem::System).map(|runtime| {
        let diagnosis = runtime.block_on(diagnose(backend));
        let terminal = Terminal::plain();
        let width = diagnosis.findings.iter().map(|finding| finding.name.len()).max().unwrap_or(0);
        for finding in &diagnosis.findings {
            let label = match (finding.ok, finding.is_optional) {
                (true, _) => "ok",
                (false, true) => "absent",
                (false, false) => "MISSING",
            };
            let detail = escape(finding.detail.trim_end()).replace('\n', &format!("\n{:1$}", "", width + 10));
            terminal.print(&format!("{label:7} {:width$}  {detail}", finding.name));
        }
        if diagnosis.ready {
            terminal.print(&format!("Ready to run with backend {backend}."));
            0
        } else {
            terminal.print(&format!("Not ready to run with backend {backend}: see what is missing above."));
            Conclusion::Inconclusive.exit_code()
        }
    }))
}
