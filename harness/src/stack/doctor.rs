//! Says what a backend has and lacks on this machine, without fetching anything.

use super::{
    Backend,
    error::{Result, StackError},
    host::{
        cache::{self, Place},
        engine::{Engine, image_name},
    },
    tool::Tool,
};

pub(crate) struct Finding {
    pub(crate) name: String,
    pub(crate) ok: bool,
    /// The version and place, or what is missing and how to get it.
    pub(crate) detail: String,
}

impl Finding {
    fn new(name: impl ToString, outcome: Result<String>) -> Self {
        let ok = outcome.is_ok();
        let detail = outcome.unwrap_or_else(|error| match error {
            StackError::Missing { remedy, .. } => format!("missing: {remedy}"),
            other => other.to_string(),
        });
        Self { name: name.to_string(), ok, detail }
    }
}

pub(crate) struct Diagnosis {
    pub(crate) findings: Vec<Finding>,
    /// A run with this backend can work.
    pub(crate) ready: bool,
}

pub(crate) async fn diagnose(backend: Backend) -> Diagnosis {
    let mut findings = Vec::new();
    if backend != Backend::Local {
        let engine = Engine::connect().await;
        let found = engine.as_ref().map(|engine| format!("{} at {}", engine.name, engine.address));
        findings.push(Finding::new("container engine", found.map_err(Clone::clone)));
        if let Ok(engine) = &engine {
            for tool in Tool::ALL {
                let state = if engine.has_image(tool).await { "is present" } else { "will be pulled on first use" };
                findings.push(Finding::new(tool, Ok(format!("{} {state}", image_name(tool)))));
            }
        }
        if engine.is_ok() || backend == Backend::Containers {
            return Diagnosis { findings, ready: engine.is_ok() };
        }
    }
    let java = cache::java().await.map(|(path, major)| format!("{major} at {}", path.display()));
    let mut local = vec![Finding::new("Java", java)];
    local.extend(Tool::ALL.map(|tool| Finding::new(tool, cache::locate(tool).map(|place| describe(tool, &place)))));
    let ready = local.iter().all(|finding| finding.ok);
    findings.extend(local);
    Diagnosis { findings, ready }
}

fn describe(tool: Tool, place: &Place) -> String {
    let spec = tool.spec();
    match place {
        Place::Given(path) => format!("{}, from {}", path.display(), spec.path_variable),
        Place::Cached(path) => format!("{} at {}", spec.version, path.display()),
        Place::Fetchable { with } => format!("{} will be fetched on first use, with {}", spec.version, with.display()),
    }
}
