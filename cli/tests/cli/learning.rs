//! `ackid init --from`.

use crate::{ACKID, Desk, RUN, Said, assert_has};

/// The reference consumer, with names and a policy of its own.
const SERVICE: &str = r#"export ACKID_SERVERS=$BROKERS ACKID_HANDLER_URL=$API/v2/labels ACKID_SOURCE=parcels ACKID_GROUP=shipping
export ACKID_DEAD_LETTER=parked ACKID_ATTEMPTS=2 ACKID_BACKOFF_MS=300 ACKID_SESSION_TIMEOUT_MS=7000
exec "$1" reference-consumer"#;

#[test]
fn the_file_that_it_learns_from_a_service_passes() {
    let desk = Desk::new();
    desk.write("service.sh", SERVICE);
    desk.write("parcel.json", r#"{"parcelId": "0b9f6a52-3c1e-4d7a-8f20-5e6d7c8b9a01", "grams": 750}"#);
    let addresses = "--env BROKERS=${ACKID_SERVERS} --env API=${ACKID_HANDLER_BASE_URL}";
    let mut init =
        desk.command(&format!("init --from --broker kafka {addresses} --sample parcel.json -- sh service.sh"));
    assert_has(&Said::with_code(init.arg(ACKID).output().unwrap(), 0).out, "could not learn");
    let file = desk.read("subject.toml");
    for line in [
        "source = \"parcels\"",
        "group = \"shipping\"",
        "dead_letter = \"parked\"",
        "id = \"uuid\"",
        "route = \"POST /v2/labels\"",
        "attempts = 2",
        "session_timeout_ms = 7000",
    ] {
        assert_has(&file, &format!("\n{line}\n"));
    }
    desk.write_scenario("rejected", "{ publish = 'a', calls = ['permanent'] }", "clauses = ['dead-letter.routed']");
    desk.ackid(RUN, 0);
}

#[test]
fn a_file_that_does_not_fit_is_kept_out_of_the_way_of_the_next_try() {
    let desk = Desk::new();
    desk.write("service.sh", r#"ACKID_HANDLER_URL=http://127.0.0.1:$ACKID_PORT/ exec "$1" reference-consumer"#);
    let mut init = desk.command("init --from --broker kafka -- sh service.sh");
    let said = Said::with_code(init.arg(ACKID).output().unwrap(), 3);
    let draft = said.out.strip_prefix("Wrote ").unwrap().split_once(". ").unwrap().0;
    assert!(desk.path(draft).is_file() && !desk.path("subject.toml").exists(), "{}", said.out);
}

#[test]
fn bad_input_is_refused_before_any_broker_starts() {
    let desk = Desk::new();
    desk.write("two.json", r#"{"orderId": "a-1", "userId": "b-2"}"#);
    for (arguments, cause) in [
        ("", "name the service's command"),
        ("-- no-such-program", "was not found"),
        ("--env BROKERS= -- sh", "single quotes"),
        ("--env BROKERS=${ACKID_SERVER} -- sh", "did you mean ${ACKID_SERVERS}?"),
        ("--sample missing.bin -- sh", "missing.bin: No such file"),
        ("--sample two.json -- sh", "name it with --sample-id"),
        ("--ok fine -- sh", "write a status"),
    ] {
        assert_has(&desk.ackid(&format!("init --from {arguments}"), 2).err, cause);
    }
    assert!(!desk.path("subject.toml").exists() && !desk.path("ackid-runs").exists());
    desk.write("subject.toml", "mine");
    assert_has(&desk.ackid("init --from -- sh", 2).err, "exists already");
}
