//! `init`, `explain`, `schema` and `completions`.

use std::{fs, path::Path, process::Command};

use boon::{Compiler, Schemas};
use serde_json::Value;
use walkdir::WalkDir;

use crate::{Desk, assert_has};

fn repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn init_writes_the_whole_template_and_says_what_comes_next() {
    for language in fs::read_dir(repository("cli/templates")).unwrap() {
        let (desk, language) = (Desk::new(), language.unwrap().file_name().into_string().unwrap());
        let said = desk.ackid(&format!("init --lang {}", language.to_uppercase()), 0).out;
        assert!(said.ends_with("&& ackid run --subject subject.toml\n"), "{said}");
        let template = repository(&format!("cli/templates/{language}"));
        for file in WalkDir::new(&template).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            let name = file.path().strip_prefix(&template).unwrap().to_str().unwrap();
            assert_eq!(desk.read(name.trim_end_matches(".in")), fs::read_to_string(file.path()).unwrap());
        }
    }
}

#[test]
fn init_overwrites_nothing() {
    let desk = Desk::new();
    desk.write("main.py", "mine");
    desk.write("README.md", "mine");
    assert_has(&desk.ackid("init --lang python", 2).err, "main.py exists already");
    assert!(!desk.path("subject.toml").exists());
    fs::remove_file(desk.path("main.py")).unwrap();
    desk.ackid("init --lang python", 0);
    assert_eq!(desk.read("README.md"), "mine");
}

#[test]
fn every_clause_is_explained_with_scenarios_that_exist() {
    let desk = Desk::new();
    let (clauses, mut scenarios) = (desk.ackid("explain", 0).out, desk.ackid("list --slow", 0).out);
    for tables in ["output = {}", "output = {}\npostgres = { table = 't', column = 'c' }"] {
        desk.write("subject.toml", format!("name = 'a'\ncommand = ['sh']\nbrokers = ['kafka', 'nats']\n{tables}"));
        scenarios += &desk.ackid("list --subject subject.toml", 0).out;
    }
    assert_eq!(clauses.lines().count(), 33);
    for clause in clauses.lines().map(|line| line.split(' ').next().unwrap()) {
        let said = desk.ackid(&format!("explain {}", clause.to_uppercase()), 0).out;
        assert!(said.starts_with(clause), "{said}");
        for heading in ["Rule\n", "Why it matters\n", "The usual fix\n"] {
            assert_has(&said, heading);
        }
        for id in said.rsplit_once("subject.toml ").unwrap().1.trim_end().split(' ') {
            assert!(scenarios.lines().any(|line| line.starts_with(&format!("{id} "))), "{said}");
            assert!(!id.contains("/tls/"), "{said}");
        }
    }
    assert_has(&desk.ackid("explain commit.early", 2).err, "commit.not-early");
}

/// Says whether a TOML text fits the schema that `ackid schema` prints, which must be the published one.
fn validator(kind: &str) -> impl Fn(&str) -> Result<(), String> {
    let printed = Desk::new().ackid(&format!("schema {kind}"), 0).out;
    let file = format!("schemas/{kind}.json");
    assert!(fs::read_to_string(repository(&file)).unwrap() == printed, "run: ackid schema {kind} > {file}");
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    compiler.add_resource("urn:schema", serde_json::from_str(&printed).unwrap()).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |text| schemas.validate(&toml::from_str::<Value>(text).unwrap(), index).map_err(|error| format!("{error:#}"))
}

fn assert_all_fit(
    folder: &str,
    depth: usize,
    wanted: impl Fn(&Path) -> bool,
    fits: impl Fn(&str) -> Result<(), String>,
) {
    let files = WalkDir::new(repository(folder)).max_depth(depth).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files.filter(|path| wanted(path)).collect();
    assert!(!files.is_empty(), "nothing in {folder}");
    for file in files {
        assert_eq!(fits(&fs::read_to_string(&file).unwrap()), Ok(()), "{}", file.display());
    }
}

#[test]
fn the_scenario_schema_takes_the_suite_and_refuses_typos() {
    let fits = validator("scenario");
    assert_all_fit("suites/scenarios", 2, |path| path.is_file(), &fits);
    for step in ["{ publish = 'a', cals = [] }", "{ inject = 'rest' }", "{ count = 1 }", "{ heal = 'some' }"] {
        assert!(fits(&format!("about = 'a'\nsteps = [{step}]")).is_err(), "{step}");
    }
}

#[test]
fn the_subject_schema_takes_every_subject_and_refuses_typos() {
    let fits = validator("subject");
    for folder in ["examples", "cli/templates"] {
        assert_all_fit(folder, 2, |path| path.ends_with("subject.toml"), &fits);
    }
    let stems = ["subject.toml", "defaults.toml", "bench.toml", "static.toml", "before.toml", "after.toml"];
    assert_all_fit("adapters", 3, |path| stems.iter().any(|stem| path.ends_with(stem)), &fits);
    let head = "name = 'a'\ncommand = ['a']\nbrokers = ['nats']\n";
    assert_eq!(fits(head), Ok(()));
    for more in ["supervise = true", "unsupported = ['retry']", "policy.attempts = 0", "handler.ok.status = 7"] {
        assert!(fits(&format!("{head}{more}")).is_err(), "{more}");
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let desk = Desk::new();
    desk.write("ackid.bash", desk.ackid("completions bash", 0).out);
    let script =
        r#". ./ackid.bash; COMP_WORDS=(ackid run --sub); COMP_CWORD=2; _ackid ackid --sub run; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script]).current_dir(desk.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--subject\n");
}
