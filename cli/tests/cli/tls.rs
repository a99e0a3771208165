//! What a subject's file says of TLS.

use crate::{Desk, RUN, assert_has};

#[test]
fn tls_scenarios_are_for_subjects_that_claim_it() {
    let desk = Desk::new();
    desk.write_subject("");
    assert!(!desk.ackid("list --subject subject.toml", 0).out.contains("/tls/"));
    assert_has(&desk.ackid("run nats/tls --subject subject.toml", 2).err, r#"tls = "supported""#);
    desk.write_subject("tls = true");
    assert_has(&desk.ackid("list --subject subject.toml", 2).err, r#"write "supported" or "required""#);
    desk.write_subject("tls = 'Supported'");
    assert_has(&desk.ackid("list --subject subject.toml", 0).out, "nats/tls/round-trip");
}

#[test]
fn a_subject_that_requires_tls_gets_it_in_every_scenario_and_no_key() {
    let desk = Desk::new();
    desk.write_scenario("plain", "{ publish = 'a' }", "");
    desk.write_script(r#"cp "$ACKID_TLS_CA" given.pem && exec "$@""#, "tls = 'required'");
    desk.ackid(RUN, 0);
    let given = desk.read("given.pem");
    assert!(given.starts_with("-----BEGIN CERTIFICATE-----") && !given.contains("PRIVATE KEY"), "{given}");

    desk.ackid(RUN, 0);
    assert_ne!(desk.read("given.pem"), given, "each run has an authority of its own");
}
