//! Where `ackid doctor` looks for a container engine. Nothing listens there, so it names the place.
//! And what it says of PostgreSQL.

use crate::{Desk, Said, assert_has};

/// SHA-256 of `colima`, which is how Docker names a context's folder.
const COLIMA: &str = "f24fd3749c1368328e2b149bec149cb6795619f244c5b584e844961215dadd16";

fn looked_at(desk: &Desk, variables: &[(&str, &str)]) -> String {
    let mut command = desk.command("doctor --backend containers");
    command.env_remove("DOCKER_HOST").env_remove("DOCKER_CONTEXT").env_remove("DOCKER_CONFIG");
    command.env("HOME", desk.path("")).env("XDG_RUNTIME_DIR", desk.path("")).envs(variables.iter().copied());
    Said::with_code(command.output().unwrap(), 3).out
}

fn write_context(desk: &Desk, config: &str, host: &str) {
    let meta = format!(r#"{{"Name": "colima", "Endpoints": {{"docker": {{"Host": "{host}"}}}}}}"#);
    desk.write(&format!("{config}/contexts/meta/{COLIMA}/meta.json"), meta);
}

#[test]
fn the_host_comes_first_then_the_context_that_is_named_then_the_current_one() {
    let desk = Desk::new();
    let [current, named, host] =
        ["current", "named", "host"].map(|name| format!("unix://{}", desk.path(name).display()));
    desk.write(".docker/config.json", r#"{"currentContext": "colima"}"#);
    write_context(&desk, ".docker", &current);
    write_context(&desk, "other", &named);
    assert_has(&looked_at(&desk, &[]), &current);
    assert_has(&looked_at(&desk, &[("DOCKER_CONFIG", "other"), ("DOCKER_CONTEXT", "colima")]), &named);
    assert_has(&looked_at(&desk, &[("DOCKER_CONTEXT", "gone")]), "the Docker context \"gone\"");
    assert_has(&looked_at(&desk, &[("DOCKER_CONTEXT", "colima"), ("DOCKER_HOST", &host)]), &host);
}

#[test]
fn an_engine_on_another_machine_is_left_alone() {
    let desk = Desk::new();
    write_context(&desk, ".docker", "ssh://127.0.0.1:1");
    assert_has(&looked_at(&desk, &[("DOCKER_CONTEXT", "colima")]), "it is not on this machine");
}

#[test]
fn a_postgresql_that_cannot_be_used_is_named_and_fails_no_machine() {
    let desk = Desk::new();
    let doctor = |variable: &str, value: &str| {
        Said::with_code(desk.command("doctor --backend local").env(variable, value).output().unwrap(), 0).out
    };
    assert_has(&doctor("ACKID_POSTGRES_VERSION", ""), "ok      PostgreSQL");
    assert_has(&doctor("ACKID_POSTGRES_VERSION", "99"), "where ACKID_POSTGRES_VERSION is 99");
    let said = doctor("ACKID_POSTGRES_BIN", ".");
    assert_has(&said, "absent  PostgreSQL");
    assert_has(&said, r#"ACKID_POSTGRES_BIN is ".", which is not a folder with `initdb`"#);
    assert_has(&said, "Ready");
}
