//! A subject misbehaves in one scenario, `victim`, while `bystander` runs beside it and must pass.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use nix::unistd::Pid;

use crate::{
    AFTER_THE_SURVEY, Desk, RUN, assert_has,
    live::{CONSUME, GATED, Live, PATIENT, eventually, is_gone},
};

const ONE_MESSAGE: &str = "{ publish = 'a' }";

fn desk(steps: &str, mischief: &str) -> Desk {
    let desk = Desk::new();
    desk.write_scenario("victim", steps, "");
    desk.write_scenario("bystander", ONE_MESSAGE, "");
    desk.write_script(&format!("case $ACKID_SOURCE in victim*)\n{mischief}\nesac\n{CONSUME}"), PATIENT);
    desk
}

#[track_caller]
fn assert_victim(desk: &Desk, verdict: &str) {
    assert_eq!(desk.verdicts(), ["nats/custom/bystander pass", &format!("nats/custom/victim {verdict}")]);
}

#[track_caller]
fn assert_all_gone(desk: &Desk, count: usize) {
    let processes: Vec<_> = desk.read("pids").lines().map(|line| Pid::from_raw(line.parse().unwrap())).collect();
    assert_eq!(processes.len(), count);
    eventually(|| processes.iter().copied().all(is_gone));
}

/// All that the server answers before it hangs up.
fn send(address: &str, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
    let mut answer = Vec::new();
    // A server that has heard enough resets the connection, which can fail either of these.
    let _ = stream.write_all(bytes);
    let ending = stream.read_to_end(&mut answer);
    assert!(ending.err().is_none_or(|error| error.kind() == std::io::ErrorKind::ConnectionReset));
    String::from_utf8_lossy(&answer).into_owned()
}

/// Starts a run, and at the gate gives the victim's tap address, handler address and handler path.
fn at_gate(desk: &Desk) -> (Live<'_>, [String; 3]) {
    let mut run = Live::start(desk, "");
    run.wait_at_gate("nats/custom/victim");
    let urls = desk.read("urls");
    let (tap, handler) = urls.trim().strip_prefix("nats://").unwrap().split_once(" http://").unwrap();
    let (handler, path) = handler.split_at(handler.find('/').unwrap());
    (run, [tap, handler, path].map(str::to_owned))
}

const TELL_URLS: &str = "echo $ACKID_SERVERS $ACKID_HANDLER_URL > urls";

#[test]
fn one_that_dies_at_start_shows_its_last_output_but_cannot_steer_the_terminal() {
    let desk = desk(ONE_MESSAGE, r"printf 'no \033[2Jconfig\n' >&2; exit 7");
    let said = desk.ackid(RUN, 3).out;
    assert_victim(&desk, "inconclusive");
    assert_has(&said, "exited (exit status: 7) before it asked the broker for work");
    assert_has(&said, r"no \u{1b}[2Jconfig");
}

#[test]
fn one_that_hangs_at_start_shows_even_an_unfinished_line() {
    let desk = Desk::new();
    desk.write_scenario("victim", ONE_MESSAGE, "");
    desk.write_script(
        &format!("{AFTER_THE_SURVEY}echo $$ > pids; printf 'Continue? '; exec sleep 600"),
        "timeouts.startup = '6s'",
    );
    let said = desk.ackid(RUN, 3).out;
    assert_has(&said, "did not ask the broker for work within 6s");
    assert_has(&said, "Continue?");
    assert_eq!(desk.read("out/nats/custom/victim/instance-a-1.log").split_once("s  ").unwrap().1, "Continue? \n");
    assert_all_gone(&desk, 1);
}

#[test]
fn a_flood_of_output_fills_neither_memory_nor_disk() {
    let flood = "echo first words; yes | head -n 50000; head -c 134217728 /dev/zero; echo";
    let desk = desk(GATED, flood);
    let mut run = Live::start(&desk, "");
    run.wait_at_gate("nats/custom/victim");
    assert!(run.resident_mebibytes() < 128, "{} MiB", run.resident_mebibytes());
    run.open_gate();
    run.end(Some(0));
    assert_victim(&desk, "pass");
    let log = fs::read_to_string(desk.path("out/nats/custom/victim/instance-a-1.log")).unwrap();
    assert!(log.len() < 4 << 20, "{} bytes", log.len());
    assert!(
        log.lines().next().unwrap().ends_with("s  first words")
            && log.contains("the last lines follow")
            && log.contains("gate open")
    );
}

#[test]
fn a_sigterm_that_is_ignored_fails_the_shutdown_and_ends_in_sigkill() {
    let steps = "{ publish = 'a' }, { await = 'settled' }, { terminate = 'a' }";
    let desk = desk(steps, r#"trap '' TERM; echo $$ >> pids; "$@"; exec sleep 600"#);
    let said = desk.ackid(RUN, 1).out;
    assert_victim(&desk, "fail");
    assert_has(&said, "FAIL nats/custom/victim    shutdown.drains\n");
    assert_has(&said, "was still running");
    assert_all_gone(&desk, 2);
}

#[test]
fn children_and_orphans_end_with_their_instance() {
    let steps = "{ publish = 'a' }, { await = 'settled' }, { kill = 'a' }, { start = 'a' }";
    let desk = desk(steps, "sleep 600 & echo $! >> pids; (trap '' HUP TERM; sleep 600 & echo $! >> pids)");
    desk.ackid(RUN, 0);
    assert_victim(&desk, "pass");
    assert_all_gone(&desk, 4);
}

#[test]
fn garbage_costs_its_own_connection_and_nothing_more() {
    let desk = desk(GATED, TELL_URLS);
    let (run, [tap, handler, path]) = at_gate(&desk);
    let endless = vec![b'x'; 1 << 20];
    for garbage in [&b"\x16\x03\x01\xff\x00\r\n"[..], b"PUB a 99999999999\r\n", &endless] {
        send(&tap, garbage);
    }
    let post = |path: &str, size| format!("POST {path} HTTP/1.1\r\ncontent-length: {size}\r\n\r\n{}", "x".repeat(size));
    for (request, status) in [
        ("\x16\x03\x01\r\n\r\n".to_owned(), "400"),
        (format!("GET {path} HTTP/1.1\r\n\r\n"), "405"),
        (post("/elsewhere", 1), "404"),
        (post("/calls/99", 1), "404"),
        (post(&path, (2 << 20) + 1), "413"),
    ] {
        assert_has(&send(&handler, request.as_bytes()), &format!("HTTP/1.1 {status}"));
    }
    send(&handler, &endless);
    run.open_gate();
    run.end(Some(0));
    assert_victim(&desk, "pass");
    assert_eq!(desk.read("out/nats/custom/victim/history.jsonl").matches(r#""wire":"garbage""#).count(), 3);
}

#[test]
fn a_call_for_something_that_was_never_published_is_a_violation() {
    let desk = desk(GATED, TELL_URLS);
    let (run, [_, handler, path]) = at_gate(&desk);
    send(&handler, format!("POST {path} HTTP/1.1\r\ncontent-length: 4\r\n\r\njunk").as_bytes());
    run.open_gate();
    assert_has(&run.end(Some(1)), "called with 4 bytes that were never published");
    assert_victim(&desk, "fail");
}

#[test]
fn many_large_requests_at_once_do_not_fill_memory() {
    let desk = desk(GATED, TELL_URLS);
    let (run, [_, handler, _]) = at_gate(&desk);
    let (before, body) = (run.resident_mebibytes(), vec![b'x'; 2 << 20]);
    let head = format!("POST /elsewhere HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len());
    let unfinished = (0..200).map(|_| {
        let mut stream = TcpStream::connect(&handler).unwrap();
        stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(&body[1..])).unwrap();
        stream
    });
    let unfinished: Vec<_> = unfinished.collect();
    // Answered after the others were read, as far as they go.
    assert_has(&send(&handler, &[head.as_bytes(), &body].concat()), "HTTP/1.1 404");
    assert!(run.resident_mebibytes() < before + 64, "from {before} to {} MiB", run.resident_mebibytes());
    drop(unfinished);
    run.open_gate();
    run.end(Some(0));
}
