//! Subjects that do not fit their files.

use crate::{Desk, RUN, assert_has};

/// What the run says, once it is shown to have played no scenario.
fn complaint(more: &str) -> String {
    let desk = Desk::new();
    for name in ["one", "two"] {
        desk.write_scenario(name, "{ publish = 'a' }", "");
    }
    desk.write_script(r#"echo 'serving labels'; exec "$@" 2> /dev/null"#, more);
    let said = desk.ackid(RUN, 3);
    assert_eq!(desk.verdicts(), ["nats/custom/one inconclusive", "nats/custom/two inconclusive"]);
    assert!(!desk.path("out/nats").exists());
    assert_eq!(format!("{}{}", said.out, said.err).matches("serving labels").count(), 1, "{}{}", said.out, said.err);
    said.err
}

#[test]
fn another_route_is_shown_with_the_key_to_change() {
    let said =
        complaint("handler.route = 'POST /labels'\nenv.ACKID_HANDLER_URL = '${ACKID_HANDLER_BASE_URL}/v2/labels'");
    assert_has(&said, "Write route = \"POST /v2/labels\" under [handler]");
    assert_has(&said, "Ackid answered 404 to POST /v2/labels");
}

#[test]
fn another_source_is_named() {
    assert_has(&complaint("env.ACKID_SOURCE = 'parcels'"), "Write source = \"parcels\" under [names]");
}

#[test]
fn an_exploration_can_be_started_again_in_its_folder() {
    let desk = Desk::new();
    desk.write_script("exit 1", "");
    for _ in 0..2 {
        let said = desk.ackid("explore --subject subject.toml --broker nats --out out", 3);
        assert_has(&said.err, "does not fit its file");
    }
}

#[test]
fn another_durable_is_named() {
    assert_has(&complaint("env.ACKID_GROUP = 'shipping'"), "Write group = \"shipping\" under [names]");
}

#[test]
fn another_dead_letter_subject_is_named() {
    let said = complaint("names.dead_letter = 'failed'\nenv.ACKID_DEAD_LETTER = 'parked'");
    assert_has(&said, "Write dead_letter = \"parked\" under [names]");
}

#[test]
fn an_ok_answer_that_it_takes_for_a_failure_is_named() {
    let said = complaint("handler = { route = 'POST /labels', ok.status = 409 }");
    assert_has(&said, "it takes the ok answer, 409, for a failure");
}

#[test]
fn copies_that_cannot_run_side_by_side_take_turns() {
    let desk = Desk::new();
    for name in ["one", "two"] {
        desk.write_scenario(name, "{ publish = 'a' }", "");
    }
    // As a fixed port would.
    let script = r#"kill -0 "$(cat holder)" && exit 1; echo $$ > holder; exec "$@""#;
    desk.write_script(script, "names.group = 'shipping'");
    assert_has(&desk.ackid(RUN, 0).err, "scenarios run one at a time");
}
