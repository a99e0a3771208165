//! `repeat`, and the steps of operators.

use crate::{
    input::Source,
    scenario::{Scenario, Step, Turns, load},
};

fn loaded(broker: &str, steps: &str) -> Result<Scenario, String> {
    let text = format!("about = ''\nbrokers = ['{broker}']\nsteps = [\n{steps}]\nexpect.work.calls = 1");
    load("area/name", &Source { file: "file".to_owned(), text })
        .map(|mut all| all.remove(0))
        .map_err(|error| error.to_string())
}

#[test]
fn each_turn_has_messages_and_expectations_of_its_own() {
    let steps =
        "{ publish = 'once' }, { repeat = 3 }, { publish = 'work', count = 2, after = 'once' }, { release = 'work' }";
    let scenario = loaded("nats", steps).unwrap();
    let [Step::Publish(publish), Step::Release(release)] = &Turns::of(&scenario.steps).steps(2)[..] else { panic!() };
    assert_eq!(
        [&publish.name, &release.name, publish.after.as_ref().unwrap()],
        ["work, turn 2", "work, turn 2", "once"]
    );
    assert_eq!(scenario.expectations.keys().collect::<Vec<_>>(), ["work, turn 1", "work, turn 2", "work, turn 3"]);
    assert_eq!(scenario.messages(), 7);
}

#[test]
fn a_step_that_cannot_work_is_refused_with_its_cause() {
    for (broker, steps, cause) in [
        ("nats", "{ repeat = 0 }", "1 to 1,000 turns"),
        ("nats", "{ repeat = 4000000000 }, { publish = 'work' }", "1 to 1,000 turns"),
        ("nats", "{ repeat = 2 }, { repeat = 2 }", "one `repeat` at most"),
        ("nats", "{ repeat = 2 }, { start = 'b' }", "this instance is running"),
        ("nats", "{ repeat = 1000 }, { publish = 'work', count = 6 }", "5,000 messages"),
        ("nats", "{ publish = 'work', odd = 'null-header' }", "allows no null-header"),
        ("nats", "{ publish = 'work', odd = 'all', body = 'empty' }", "a body that has the id"),
        ("nats", "{ inject = 'delete-source' }, { publish = 'work' }", "the source is deleted"),
        ("nats", "{ compact = 'all' }", "needs Kafka"),
        ("kafka", "{ inject = 'delete-durable' }", "needs NATS"),
        ("kafka", "{ inject = 'reset-offsets' }", "end every instance first"),
    ] {
        let refusal = loaded(broker, steps).unwrap_err();
        assert!(refusal.contains(cause), "{steps}: {refusal}");
    }
}
