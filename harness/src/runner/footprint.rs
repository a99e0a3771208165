//! Measures the memory, threads and open files of each instance.

use nix::unistd::Pid;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::stage::Stage;
use crate::model::{Event, Footprint, Signal};

pub(super) async fn measure(stage: &Stage<'_>) {
    // Such a consumer runs elsewhere, as in a container, and its command only waits for it.
    if stage.venue.subject.deployment.controls.of(Signal::Kill).is_some() {
        return;
    }
    for process in stage.cast.instances.values().map(|instance| &instance.process).filter(|own| own.is_running()) {
        let members = process.family.members().await;
        if let Ok(footprint) = tokio::task::spawn_blocking(move || footprint_of(&members)).await {
            stage.venue.recorder.record(Event::Measured { process: process.id, footprint });
        }
    }
}

fn footprint_of(members: &[Pid]) -> Footprint {
    let ids: Vec<_> = members.iter().map(|id| sysinfo::Pid::from_u32(id.as_raw().cast_unsigned())).collect();
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&ids),
        true,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let sum = |figure: fn(&Process) -> Option<u64>| ids.iter().filter_map(|id| system.process(*id)).map(figure).sum();
    Footprint {
        memory_kib: sum(|process| Some(process.memory() >> 10)),
        // The main thread is not among the tasks.
        threads: sum(|process| Some(process.tasks()?.len() as u64 + 1)),
        open_files: sum(|process| Some(process.open_files()? as u64)),
    }
}
