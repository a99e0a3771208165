//! A bad file is refused with its name, the line and the cause.

use super::load;

#[track_caller]
fn assert_refused(settings: &str, line: usize, cause: &str) {
    let Err(error) = load(settings) else { panic!("accepted: {settings}") };
    let error = error.to_string();
    let reason = error.lines().next().unwrap();
    assert!(reason.starts_with(&format!("name.toml:{line}: ")) && reason.contains(cause), "{error}");
}

/// The step stands on line 4, after one that publishes `a`.
fn with_step(step: &str) -> String {
    format!("steps = [\n{{ publish = 'a' }},\n{{ {step} }},\n]")
}

#[test]
fn a_bad_setting() {
    for (setting, cause) in [
        ("stepz = []", "unknown field `stepz`"),
        ("clauses = ['retry.jiter']", "unknown clause \"retry.jiter\""),
        ("brokers = ['rabbit']", "unknown broker"),
        ("brokers = []", "no broker to run on"),
        ("brokers = ['nats']\npolicy.mode = 'loose'", "no broker to run on"),
        ("tags = ['fast']", "unknown variant `fast`"),
        ("source = 'a.b'", "letters, digits"),
        ("variants.'../up' = {}", "letters, digits"),
        ("policy.attempts = 0", "0 is out of range"),
        ("policy.jitter = nan", "NaN is out of range"),
        ("policy.retries = 1", "unknown field `retries`"),
        ("exact = ['retries']", "lists keys of `policy`"),
        ("expect.nobody = {}", "no step publishes this name"),
        ("expect.a.calls = 'many'", "\"many\" is not a count"),
        ("format = 2\nnovelty = true", "upgrade Ackid"),
    ] {
        assert_refused(&format!("steps = [{{ publish = 'a' }}]\n{setting}"), 3, cause);
    }
}

#[test]
fn a_step_that_cannot_be_read() {
    for (step, cause) in [
        ("wait = 'call'", "a step needs one of publish, await"),
        ("publish = 'b', kill = 'a'", "unknown field `kill`"),
        ("kill = 'a', after = '1s'", "unknown field `after`"),
        ("publish = 'b', calls = ['fine']", "cannot read the answer \"fine\""),
        ("publish = 'b', calls = ['ok * twice']", "is not a count"),
        ("await = 'rain'", "unknown variant `rain`"),
        ("watch = '5'", "cannot wait for \"5\""),
        ("heal = 'some'", "expected `all`"),
        ("inject = 'latency'", "go together"),
        ("inject = 'reset', kilobytes_per_second = 1", "go together"),
        ("inject = 'silence', instance = 'a'", "hits every instance"),
        ("tamper = 'fetch', action = 'drop', error = 'NOT_COORDINATOR'", "goes with the action \"refuse\""),
        ("tamper = 'fetch', action = 'drop', times = 0", "nonzero"),
    ] {
        assert_refused(&with_step(step), 4, cause);
    }
}

#[test]
fn a_step_that_cannot_work() {
    for (step, cause) in [
        ("publish = 'a'", "this name is taken"),
        ("publish = 'b', count = 0", "start at 1"),
        ("publish = 'b', keys = 0", "start at 1"),
        ("publish = 'b', key = 'a.*'", "a key has"),
        ("publish = 'b', headers.note = \"two\\nlines\"", "one-line value"),
        ("publish = 'b', partition = 1", "no such partition"),
        ("publish = 'b', partition = 0, spread = true", "write one of"),
        ("publish = 'b', after = 'c'", "no step publishes \"c\""),
        ("publish = 'b', codec = 'zstd'", "needs Kafka"),
        ("await = 'call', of = 'b'", "no earlier step publishes \"b\""),
        ("await = 'fault'", "no fault was injected"),
        ("await = 'exit'", "say whose exit"),
        ("await = 'output'", "go together"),
        ("await = 'settled', count = 2", "`count` goes with"),
        ("await = 'balanced', of = 'a'", "takes no `of`"),
        ("release = 'a', answer = 'hold'", "cannot answer \"hold\""),
        ("kill = 'b'", "\"b\" is not running"),
        ("kill = 'a' }, { pause = 'a'", "\"a\" is not running"),
        ("start = 'a'", "this instance is running"),
        ("start = '../b'", "are named with"),
        ("start = 'b', wrong_password = true", "needs `login = true`"),
        ("start = 'b', attempts = 2", "goes with a `group`"),
        ("grow = 1", "must raise the count"),
        ("grow = 2", "(on nats)"),
        ("inject = 'deny'", "needs `login = true`"),
        ("tamper = 'dead-letter', action = 'drop'", "needs `dead_letter = true`"),
        ("tamper = 'heartbeat', action = 'drop'", "needs Kafka"),
    ] {
        assert_refused(&with_step(step), 4, cause);
    }
}

#[test]
fn each_limit_is_reached_but_not_passed() {
    let numbered = |count, pattern: &str| (0..count).map(|n| pattern.replace('#', &format!("{n}"))).collect::<String>();
    type FileOfSize<'a> = &'a dyn Fn(usize) -> String;
    let limits: [(usize, FileOfSize, usize, &str); 11] = [
        (64, &|n| format!("partitions = {n}\nsteps = []"), 2, "64 partitions"),
        (26, &|n| format!("instances = {n}\nsteps = []"), 2, "26 instances"),
        (25, &|n| format!("steps = [{}]", numbered(n, "{ start = 'i#' },")), 2, "26 instances"),
        (32, &|n| format!("steps = []\nvariants = {{ {} }}", numbered(n, "v# = {},")), 3, "32 variants"),
        (1000, &|n| format!("steps = [\n{}]", "{ heal = 'all' },\n".repeat(n)), 1003, "1,000 steps"),
        (4999, &|n| with_step(&format!("publish = 'b', count = {n}")), 4, "5,000 messages"),
        (950_000, &|n| with_step(&format!("publish = 'b', size = {n}")), 4, "950,000 bytes"),
        (1024, &|n| with_step(&format!("publish = 'b', size = 524288, count = {n}")), 4, "512 MiB"),
        (600, &|n| with_step(&format!("watch = '{n}s'")), 4, "up to \"10m\""),
        (50, &|n| with_step(&format!("publish = 'b', calls = ['ok after {n}s']")), 4, "50s at most"),
        (60, &|n| with_step(&format!("inject = 'latency', delay = '{n}s'")), 4, "60s at most"),
    ];
    for (limit, file, line, cause) in limits {
        load(&file(limit)).unwrap();
        assert_refused(&file(limit + 1), line, cause);
    }
}

#[test]
fn a_step_that_the_state_of_the_broker_or_an_instance_rules_out() {
    for (earlier, step, cause) in [
        ("inject = 'kill-broker'", "publish = 'b'", "the broker is down"),
        ("inject = 'kill-node', node = 1", "inject = 'stop-node', node = 2", "a node is down"),
        ("pause = 'a'", "terminate = 'a'", "resume it first"),
        ("terminate = 'a'", "pause = 'a'", "await its exit"),
        ("watch = '1s'", "resume = 'a'", "is not paused"),
        ("terminate = 'a'", "await = 'exit', of = 'a', within = '1s'", "leave `within` out"),
        ("watch = '1s'", "inject = 'kill-node', node = 'coordinator'", "needs Kafka"),
        ("watch = '1s'", "inject = 'kill-node', node = 'consumer-leader'", "needs NATS"),
    ] {
        assert_refused(&format!("steps = [\n{{ {earlier} }},\n{{ {step} }},\n]\nnodes = 3"), 4, cause);
    }
}

#[test]
fn a_fault_of_a_node_or_of_tls_that_cannot_work() {
    for (step, cause) in [
        ("inject = 'kill-node', node = 1", "needs `nodes = 3`"),
        ("inject = 'kill-node'", "say which `node`"),
        ("inject = 'kill-node', node = 4", "say which `node`"),
        ("inject = 'kill-node', node = 'boss'", "write 1, 2, 3"),
        ("inject = 'reset', node = 1", "leave `node` out"),
        ("inject = 'untrusted-certificate'", "needs `tls = true`"),
        ("tamper = 'handshake', action = 'hold'", "the only action"),
    ] {
        assert_refused(&with_step(step), 4, cause);
    }
    assert_refused("steps = []\nnodes = 2", 3, "write 1 or 3");
}
