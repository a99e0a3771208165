//! Says what a backend has and lacks on this machine, without fetching anything.

use super::{
    backend::Backend,
    error::{Result, StackError},
    host::{Engine, Installation, Place, cache, image_name},
    tool::Tool,
};

pub(crate) struct Finding {
    pub(crate) name: String,
    pub(crate) ok: bool,
    /// Most subjects run without it.
    pub(crate) is_optional: bool,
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
        Self { name: name.to_string(), ok, is_optional: false, detail }
    }

    fn postgres(outcome: Result<String>) -> Self {
        let mut finding = Self { is_optional: true, ..Self::new(Tool::Postgres, outcome) };
        if !finding.ok {
            finding.detail += "\nOnly a subject with [postgres] needs it.";
        }
        finding
    }

    fn allows_a_run(&self) -> bool {
        self.ok || self.is_optional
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
            for tool in Tool::BASIC {
                findings.push(Finding::new(tool, describe_image(tool, engine).await));
            }
            findings.push(Finding::postgres(describe_image(Tool::Postgres, engine).await));
        }
        if engine.is_ok() || backend == Backend::Containers {
            return Diagnosis { ready: findings.iter().all(Finding::allows_a_run), findings };
        }
    }
    let java = cache::java().await.map(|(path, major)| format!("{major} at {}", path.display()));
    let mut local = vec![Finding::new("Java", java)];
    local.extend(
        Tool::BASIC.map(|tool| Finding::new(tool, cache::locate(tool).and_then(|place| describe(tool, &place)))),
    );
    local.push(Finding::postgres(Installation::find().await.map(|found| found.to_string())));
    let ready = local.iter().all(Finding::allows_a_run);
    findings.extend(local);
    Diagnosis { findings, ready }
}

async fn describe_image(tool: Tool, engine: &Engine) -> Result<String> {
    let name = image_name(tool)?;
    let state = if engine.has_image(&name).await { "is present" } else { "will be pulled on first use" };
    Ok(format!("{name} {state}"))
}

fn describe(tool: Tool, place: &Place) -> Result<String> {
    Ok(match place {
        Place::Given(path) => format!("{}, from {}", path.display(), tool.spec().path_variable),
        Place::Cached(path) => format!("{} at {}", tool.version()?, path.display()),
        Place::Fetchable { with } => {
            format!("{} will be fetched on first use, with {}", tool.version()?, with.display())
        }
    })
}
