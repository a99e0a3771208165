//! Bad input gets exit 2 and its cause, before anything starts.

use crate::{Desk, assert_has};

#[track_caller]
fn refusal(desk: &Desk, arguments: &str) -> String {
    let said = desk.ackid(arguments, 2);
    assert!(!desk.path("ackid-runs").exists() && !said.err.contains("Running"), "{}", said.err);
    said.err
}

#[test]
fn a_bad_line_of_a_subject_file_is_named() {
    let desk = Desk::new();
    for (more, line, cause) in [
        ("comand = []", 4, "unknown field `comand`"),
        ("unsupported = [", 4, "unclosed array"),
        ("unsupported = ['retry.jiter']", 4, "unknown clause \"retry.jiter\""),
        ("unsupported = [\n'retry.jitter',\n'commit.not-early']", 6, "commit.not-early is a core clause"),
        ("known_failing = [\n'nats/retry/*',\n'nats/nothing/*']", 6, "\"nats/nothing/*\" matches no scenario"),
        ("known_failing = ['nats/[']", 4, "unclosed character class"),
        ("known_failing = [{ scenario = 'nats', clause = 'commit.early' }]", 4, "unknown clause"),
        ("known_failing = [{ id = 'nats' }]", 4, "unknown field `id`"),
        ("known_failing = [1]", 4, "write a pattern"),
        ("[policy]\nattempts = 3\nknown_failing = [\n'nats',\n]", 6, "move it above the first table"),
        ("[names]\nsource = 'a'\nsupervised = true", 6, "move it above the first table"),
        ("novelty = 1\nformat = 2", 5, "reads format 1, not 2"),
        ("[env]\nA = '${ACKID_SERVERS'", 5, "write ${NAME}"),
        ("[env]\nA = [1]", 5, "write a string"),
        ("[env]\n'A=B' = ''", 5, "a name cannot"),
        ("[policy]\nattempts = 0", 5, "out of range"),
        ("[policy]\nretries = 3", 5, "unknown field `retries`"),
        ("[timeouts]\nrecovery = '1s'", 5, "out of range"),
    ] {
        desk.write_subject(more);
        let error = refusal(&desk, "run --subject subject.toml");
        assert_has(&error, &format!("subject.toml:{line}: "));
        assert_has(&error, cause);
    }
}

#[test]
fn a_subject_needs_a_name_a_command_that_exists_and_a_broker() {
    let desk = Desk::new();
    desk.write("script.sh", "#!/bin/sh\n");
    for (name, command, brokers, line, cause) in [
        ("' '", "['sh']", "['nats']", 1, "the name is empty"),
        ("'a'", "[]", "['nats']", 2, "the command is empty"),
        ("'a'", "'sh run.sh'", "['nats']", 2, "expected a sequence"),
        ("'a'", "['no-such-program']", "['nats']", 2, "\"no-such-program\" was not found"),
        ("'a'", "['./sh']", "['nats']", 2, "\"./sh\" was not found"),
        ("'a'", "['./script.sh']", "['nats']", 2, "is not executable"),
        ("'a'", "['sh', \"\\u0000\"]", "['nats']", 2, "NUL"),
        ("'a'", "['sh']", "[]", 3, "no broker is claimed"),
        ("'a'", "['sh']", "['rabbit']", 3, "unknown broker \"rabbit\""),
    ] {
        desk.write("subject.toml", format!("name = {name}\ncommand = {command}\nbrokers = {brokers}\n"));
        let error = refusal(&desk, "run --subject subject.toml");
        assert_has(&error, &format!("subject.toml:{line}: "));
        assert_has(&error, cause);
    }
}

#[test]
fn bad_arguments_are_explained() {
    let desk = Desk::new();
    desk.write_subject("");
    desk.write("empty.toml", "");
    desk.write("latin1.toml", b"name = '\xe9'");
    desk.write("huge.toml", "#".repeat(2 << 20));
    desk.write("broken/one.toml", "about = 'a'\nstepz = []");
    desk.write("no-scenarios/notes.txt", "");
    desk.write("taken/report.json", "mine");
    desk.write("low/one.toml", "about = 'a'\n[policy]\nsteps = []");
    desk.write("cut/ackid-plan.json", include_str!("../saved/format-1/ackid-plan.json"));
    desk.write("cut/report.json", &include_str!("../saved/format-1/report.json")[..900]);
    desk.write("later/ackid-plan.json", r#"{"format": 2}"#);
    for (arguments, cause) in [
        ("run --subject absent.toml", "absent.toml: does not exist"),
        ("run --subject empty.toml", "missing field `name`"),
        ("run --subject latin1.toml", "UTF-8"),
        ("run --subject huge.toml", "over the limit"),
        ("run nats/retry nats/nothing*", "\"nats/nothing*\" matches no scenario"),
        ("run nats/[", "unclosed character class"),
        ("run kafka --subject subject.toml", "does not list kafka"),
        ("run kafka --broker nats", "--broker leaves out kafka"),
        ("run --broker rabbit", "unknown broker"),
        ("run --backend cloud", "cloud"),
        ("run --jobs 0", "--jobs"),
        ("run --repeat 0", "--repeat"),
        ("run --shard 0/2", "I from 1 to N"),
        ("run --shard 3/2", "I from 1 to N"),
        ("run --shard 9999/9999", "shard 9999 is empty"),
        ("run --compose --kafka 127.0.0.1:1", "cannot be used with"),
        ("run --scenarios absent", "absent: does not exist"),
        ("run --scenarios no-scenarios", "holds no scenario"),
        ("run --scenarios broken", "broken/one.toml:2: unknown field `stepz`"),
        ("run --out empty.toml/out", "empty.toml/out: cannot be written"),
        ("run --out out --junit empty.toml/junit.xml", "empty.toml/junit.xml: cannot be written"),
        ("run --out taken", "report.json: is not from an earlier run"),
        ("list nothing", "matches no scenario"),
        ("run --exclude nats/nothing", "matches no scenario"),
        ("run --clause commit.early", "unknown clause"),
        ("run nats/poison --exclude nats", "--exclude leaves"),
        ("run --scenarios low", "low/one.toml:3: `steps` is a key of the file itself"),
        ("explain nats/nothing", "matches no scenario"),
        ("compare later --fail-on-new", "takes two runs"),
        ("check absent", "it does not exist"),
        ("check empty.toml", "it is a file"),
        ("check taken", "it has no ackid-plan.json"),
        ("check cut", "report.json: is cut short; copy it again, or delete it"),
        ("check later", "has format 2"),
    ] {
        assert_has(&refusal(&desk, arguments), cause);
    }
    assert_eq!(desk.read("taken/report.json"), "mine");
}

#[test]
fn a_plan_cannot_point_outside_its_folder() {
    let desk = Desk::new();
    desk.write("elsewhere/precious.log", "mine");
    let slot = r#"{"id": "../elsewhere", "broker": "nats", "known_failing": false}"#;
    let rest = r#""format": 1, "subject": "a", "unsupported": [], "again": {"before": [], "after": []}"#;
    desk.write("out/ackid-plan.json", format!(r#"{{{rest}, "slots": [{slot}]}}"#));
    assert_has(&refusal(&desk, "run --out out"), "is not a scenario id");
    assert_eq!(desk.read("elsewhere/precious.log"), "mine");
}
