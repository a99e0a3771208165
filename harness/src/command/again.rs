//! The `ackid run` command that plays a scenario as it was played.

use std::{env, path::Path};

use super::selection::Selection;
use crate::{report::Again, rig::Backend};

pub(crate) fn run_again(subject: Option<&Path>, selection: &Selection, backend: Backend) -> Again {
    let text = |path: &Path| path.display().to_string();
    let options = [
        ("--subject", subject.map(text)),
        ("--scenarios", selection.scenarios.as_deref().map(text)),
        ("--nodes", selection.nodes.is_cluster().then(|| selection.nodes.count().to_string())),
        ("--backend", (!matches!(backend, Backend::Auto)).then(|| backend.to_string())),
    ];
    let after = options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect();
    let program = env::args_os().next().map_or("ackid".to_owned(), |word| word.to_string_lossy().into_owned());
    Again { before: vec![program, "run".to_owned()], after }
}
