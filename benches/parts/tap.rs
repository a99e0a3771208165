//! The tap against Toxiproxy. A server replays one reply of 1 MiB, since a real broker would be the bottleneck.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
};

use ackid_harness::{Broker, workbench::Detour};
use bytes::{Bytes, BytesMut};
use criterion::{BenchmarkId, Criterion, Throughput};
use kafka_protocol::{
    messages::{
        ApiKey, FetchRequest, FetchResponse, RequestHeader, ResponseHeader, TopicName,
        fetch_request::{FetchPartition, FetchTopic},
        fetch_response::{FetchableTopicResponse, PartitionData},
    },
    protocol::Encodable,
};
use tokio::runtime::Runtime;

const REPLY_BYTES: usize = 1 << 20;
const FETCH_VERSION: i16 = 11;

#[derive(Clone)]
struct Exchange {
    request: Bytes,
    reply: Bytes,
}

pub(crate) fn against_toxiproxy(criterion: &mut Criterion) {
    let runtime = Runtime::new().expect("a runtime");
    let _context = runtime.enter();
    let mut group = criterion.benchmark_group("relay");
    for (broker, exchange) in [(Broker::Kafka, fetch()), (Broker::Nats, pull())] {
        let server = serve(exchange.clone());
        let tap = runtime.block_on(Detour::tap(broker, server)).expect("the tap starts");
        let toxiproxy = runtime.block_on(Detour::toxiproxy(server)).expect("Toxiproxy starts");
        group.throughput(Throughput::Bytes(exchange.reply.len() as u64));
        for (name, address) in [("direct", server), ("tap", tap.address), ("toxiproxy", toxiproxy.address)] {
            let (mut stream, mut reply) = (TcpStream::connect(address).expect("it listens"), exchange.reply.to_vec());
            stream.set_nodelay(true).expect("it is connected");
            group.bench_function(BenchmarkId::new(broker.to_string(), name), |bencher| {
                bencher.iter(|| {
                    stream.write_all(&exchange.request).and_then(|()| stream.read_exact(&mut reply)).expect("a reply")
                });
            });
            assert!(reply == exchange.reply, "{name} changed the bytes");
        }
    }
}

fn serve(exchange: Exchange) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("it is bound");
    let answer = move |mut stream: TcpStream| -> io::Result<()> {
        stream.set_nodelay(true)?;
        loop {
            stream.read_exact(&mut exchange.request.to_vec())?;
            stream.write_all(&exchange.reply)?;
        }
    };
    thread::spawn(move || listener.incoming().flatten().map(answer).for_each(drop));
    address
}

fn frame(header: &impl Encodable, header_version: i16, body: &impl Encodable) -> Bytes {
    let mut bytes = BytesMut::new();
    header
        .encode(&mut bytes, header_version)
        .and_then(|()| body.encode(&mut bytes, FETCH_VERSION))
        .expect("it is valid");
    [&(bytes.len() as u32).to_be_bytes(), &bytes[..]].concat().into()
}

fn fetch() -> Exchange {
    let topic = TopicName("orders".into());
    let asked = FetchTopic::default().with_topic(topic.clone()).with_partitions(vec![FetchPartition::default()]);
    let header =
        RequestHeader::default().with_request_api_key(ApiKey::Fetch as i16).with_request_api_version(FETCH_VERSION);
    // One batch: its length follows the base offset, and its format the leader epoch.
    let mut batch = vec![0; REPLY_BYTES];
    batch[8..12].copy_from_slice(&(REPLY_BYTES as u32 - 12).to_be_bytes());
    batch[16] = 2;
    let data = PartitionData::default().with_records(Some(batch.into()));
    let answered = FetchableTopicResponse::default().with_topic(topic).with_partitions(vec![data]);
    Exchange {
        request: frame(&header, 1, &FetchRequest::default().with_topics(vec![asked])),
        reply: frame(&ResponseHeader::default(), 0, &FetchResponse::default().with_responses(vec![answered])),
    }
}

fn pull() -> Exchange {
    let delivery = format!("MSG orders.events.k 1 $JS.ACK.orders.group.1.1.1.1.0 256\r\n{}\r\n", "x".repeat(256));
    Exchange {
        request: "PUB $JS.API.CONSUMER.MSG.NEXT.orders.group inbox 0\r\n\r\n".into(),
        reply: delivery.repeat(REPLY_BYTES / delivery.len()).into(),
    }
}
