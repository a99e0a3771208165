//! What each broker allows in a message beside its body: the one description from which odd messages are drawn.

use std::ops::RangeInclusive;

use bytes::Bytes;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::{
    model::{Broker, Header, Timestamp},
    scenario::Odd,
};

/// Past what 15 bits can count, and within the 64 KiB that NATS allows for all headers together.
const HUGE: RangeInclusive<usize> = 33_000..=40_000;
/// A NATS subject shares a line of 4 KiB with its reply subject.
const LONG_SUBJECT: RangeInclusive<usize> = 600..=1000;
/// A history keeps 256 headers, and a dead letter adds some.
const MANY: RangeInclusive<usize> = 130..=200;
/// Kafka 4 refuses a timestamp that is more than an hour ahead.
const AHEAD_MS: RangeInclusive<i64> = 1_200_000..=3_000_000;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
/// Printable ASCII, but for what separates the parts of a NATS header or subject.
const PUNCTUATION: &str = "!\"#$%&'()+,-/;<=?@[\\]^_`{|}~";
const UNICODE: &str = "éßİжλ中文あ한ع🙂𝄞";

/// What one message has in place of the usual, or beside it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Oddity {
    pub(crate) forms: Vec<Odd>,
    pub(crate) key: Option<Bytes>,
    pub(crate) headers: Vec<Header>,
    pub(crate) timestamp: Timestamp,
}

impl Oddity {
    /// The messages of a step take its forms in turn. From the second lap on each has a further one, at random.
    pub(crate) fn draw(odd: Odd, broker: Broker, seed: u32, index: u32) -> Self {
        let key = [seed.into(), index.into(), odd as u64, broker as u64].map(u64::to_le_bytes).concat();
        let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &key));
        let (forms, index) = (odd.forms(broker), index as usize);
        let first = forms[(index + seed as usize) % forms.len()];
        let further = select(forms.clone()).prop_map(|form| (index >= forms.len() && form != first).then_some(form));
        let all = [first].into_iter().chain(sample(&mut runner, further));
        all.fold(Self::default(), |mut whole, form| {
            let part = sample(&mut runner, legal(form, broker));
            whole.forms.push(form);
            whole.headers.extend(part.headers);
            Self { key: whole.key.or(part.key), timestamp: whole.timestamp.max(part.timestamp), ..whole }
        })
    }

    pub(crate) fn has(&self, form: Odd) -> bool {
        self.forms.contains(&form)
    }

    pub(crate) fn description(&self) -> Option<String> {
        let names: Vec<_> = self.forms.iter().map(Odd::to_string).collect();
        (!names.is_empty()).then(|| names.join(" and "))
    }
}

fn sample<T: std::fmt::Debug>(runner: &mut TestRunner, strategy: impl Strategy<Value = T>) -> T {
    strategy.new_tree(runner).expect("no strategy rejects a value").current()
}

fn legal(form: Odd, broker: Broker) -> BoxedStrategy<Oddity> {
    let is_kafka = broker == Broker::Kafka;
    let named = |name: &str, value: BoxedStrategy<Option<Bytes>>| headers(vec![(Just(name.to_owned()), value)]);
    let with_name = |name: BoxedStrategy<String>| headers(vec![(name, value(word()))]);
    match form {
        Odd::EmptyKey => key(Just("")),
        Odd::BinaryKey => key(binary()),
        Odd::UnicodeKey => key(text(UNICODE, 1..=12)),
        Odd::PunctuatedKey if is_kafka => key(spaced(PUNCTUATION, broker)),
        Odd::PunctuatedKey => key(text(PUNCTUATION, 4..=24)),
        Odd::DottedKey => key(vec(word(), 17..=40).prop_map(|words| words.join("."))),
        Odd::HugeKey => key(long(if is_kafka { HUGE } else { LONG_SUBJECT })),
        Odd::EmptyHeader => named("x-empty", value(Just(""))),
        Odd::NullHeader => named("x-null", Just(None).boxed()),
        Odd::BinaryHeader => named("x-binary", value(binary())),
        Odd::UnicodeHeader => named("x-unicode", value(text(UNICODE, 1..=12))),
        Odd::SpacedHeader => named("x-spaced", value(spaced(":,;=\"", broker))),
        Odd::HugeHeader => named("x-huge", value(long(HUGE))),
        Odd::RepeatedHeader => distinct(2..=4, |_| "x-forwarded-by".to_owned()),
        Odd::HeadersInTwoCases => distinct(2..=2, |index| ["X-Region", "x-region"][index].to_owned()),
        Odd::ManyHeaders => distinct(MANY, |index| format!("x-{index}")),
        Odd::PunctuatedName if is_kafka => with_name(spaced(PUNCTUATION, broker)),
        Odd::PunctuatedName => with_name(text(PUNCTUATION, 4..=16)),
        Odd::UnicodeName => with_name(text(UNICODE, 1..=8)),
        Odd::EmptyName => with_name(Just(String::new()).boxed()),
        // Some clients keep a frame's status among its headers, under these names.
        Odd::StatusHeader => {
            let status = select(&["100", "404", "408", "409", "503"]);
            headers(vec![(Just("Status".to_owned()), value(status)), (Just("Description".to_owned()), value(word()))])
        }
        // As on a message that another stream has passed on.
        Odd::RepublishHeaders => {
            let names = ["Nats-Stream", "Nats-Subject", "Nats-Sequence", "Nats-Last-Sequence"].map(str::to_owned);
            let values = [value(word()), value(word()), value(Just("1")), value(Just("0"))];
            headers(names.map(Just).into_iter().zip(values).collect::<Vec<_>>())
        }
        Odd::NoTimestamp => timestamp(Just(Timestamp::At(-1))),
        Odd::OldTimestamp => timestamp(prop_oneof![Just(0), 1..1_500_000_000_000_i64].prop_map(Timestamp::At)),
        Odd::FutureTimestamp => timestamp(AHEAD_MS.prop_map(Timestamp::Ahead)),
        // These depend on the subject's names, so they are made with the usual headers.
        Odd::NoHeaders | Odd::EmptyTenant | Odd::PublishCondition => Just(Oddity::default()).boxed(),
        Odd::All | Odd::Keys | Odd::Headers | Odd::Timestamps => Just(Oddity::default()).boxed(),
    }
}

fn key(bytes: impl Strategy<Value: Into<Bytes>> + 'static) -> BoxedStrategy<Oddity> {
    bytes.prop_map(|key| Oddity { key: Some(key.into()), ..Oddity::default() }).boxed()
}

fn headers(all: impl Strategy<Value = Vec<Header>> + 'static) -> BoxedStrategy<Oddity> {
    all.prop_map(|headers| Oddity { headers, ..Oddity::default() }).boxed()
}

fn timestamp(time: impl Strategy<Value = Timestamp> + 'static) -> BoxedStrategy<Oddity> {
    time.prop_map(|timestamp| Oddity { timestamp, ..Oddity::default() }).boxed()
}

/// Headers that all differ in their values.
fn distinct(count: RangeInclusive<usize>, name: fn(usize) -> String) -> BoxedStrategy<Oddity> {
    let header = move |index, word: &str| (name(index), Some(format!("{word}{index}").into()));
    headers((count, word()).prop_map(move |(count, word)| (0..count).map(|index| header(index, &word)).collect()))
}

fn value(bytes: impl Strategy<Value: Into<Bytes>> + 'static) -> BoxedStrategy<Option<Bytes>> {
    bytes.prop_map(|value| Some(value.into())).boxed()
}

fn text(alphabet: &str, length: RangeInclusive<usize>) -> BoxedStrategy<String> {
    vec(select(alphabet.chars().collect::<Vec<_>>()), length).prop_map(String::from_iter).boxed()
}

fn word() -> BoxedStrategy<String> {
    text(LETTERS, 1..=8)
}

fn long(length: RangeInclusive<usize>) -> BoxedStrategy<String> {
    (text(LETTERS, 31..=31), length).prop_map(|(unit, length)| unit.chars().cycle().take(length).collect()).boxed()
}

/// With white space inside and, where the broker keeps them, line ends and white space at both ends.
fn spaced(alphabet: &str, broker: Broker) -> BoxedStrategy<String> {
    let join = move |[first, second, third]: [String; 3]| match broker {
        Broker::Kafka => format!(" {first}\r\n{second}:\t{third} "),
        Broker::Nats => format!("{first}  {second}:\t{third}"),
    };
    [(); 3].map(|()| text(alphabet, 1..=6)).prop_map(join).boxed()
}

/// Never UTF-8, and with a zero byte, as in a number of fixed width.
fn binary() -> BoxedStrategy<Vec<u8>> {
    vec(any::<u8>(), 2..=14).prop_map(|bytes| [&[0, 0xff], &bytes[..]].concat()).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Content;

    fn drawn(broker: Broker, seed: u32) -> impl Iterator<Item = Oddity> {
        (0..60).map(move |index| Oddity::draw(Odd::All, broker, seed, index))
    }

    #[test]
    fn one_lap_has_every_form_alone_and_the_next_has_pairs() {
        for broker in Broker::ALL {
            let (forms, all) = (Odd::All.forms(broker), drawn(broker, 0).collect::<Vec<_>>());
            assert_eq!(all[..forms.len()].iter().flat_map(|oddity| oddity.forms.clone()).collect::<Vec<_>>(), forms);
            assert!(all[forms.len()..].iter().any(|oddity| oddity.forms.len() == 2));
        }
    }

    #[test]
    fn a_seed_fixes_the_bytes() {
        let bytes = |seed| drawn(Broker::Kafka, seed).map(|oddity| (oddity.key, oddity.headers)).collect::<Vec<_>>();
        assert!(bytes(1) == bytes(1) && bytes(1) != bytes(2));
    }

    #[test]
    fn what_is_drawn_for_nats_keeps_to_its_grammar_and_its_limits() {
        for Oddity { key, headers, .. } in (0..3).flat_map(|seed| drawn(Broker::Nats, seed)) {
            let subject = String::from_utf8(key.map_or(b"plain".into(), Vec::from)).unwrap();
            assert!(
                subject.split('.').all(|token| !token.is_empty() && !token.contains([' ', '\t', '*', '>'])),
                "{subject}"
            );
            let values = || headers.iter().map(|(_, value)| value.as_deref().unwrap());
            assert!(
                headers
                    .iter()
                    .all(|(name, _)| !name.is_empty()
                        && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':'))
            );
            assert!(values().all(
                |value| value.trim_ascii() == value && value.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
            ));
            assert!(values().map(|value| value.len() + 32).sum::<usize>() < 60_000);
        }
    }

    #[test]
    fn a_history_tells_huge_values_apart_by_their_last_byte() {
        let huge = Oddity::draw(Odd::HugeKey, Broker::Kafka, 0, 0).key.unwrap();
        let [whole, changed] =
            [&huge, &[&huge[..huge.len() - 1], b"!"].concat()[..]].map(|key| Content::of(b"", Some(key), []).key);
        assert!(whole != changed && whole.unwrap().len() < 256);
    }
}
