//! The task behind one connection: it moves bytes both ways, obeys faults, and passes on how each side ends.

use std::{
    future::poll_fn,
    net::SocketAddr,
    ops::ControlFlow::{self, Break, Continue},
    sync::{Arc, atomic::Ordering},
    task::Poll,
    time::Duration,
};

use futures::StreamExt;
use socket2::SockRef;
use tokio::{
    net::TcpStream,
    sync::mpsc::UnboundedReceiver,
    time::{Instant, timeout, timeout_at},
};

use super::{
    limits,
    link::Link,
    order::{Holder, Order},
    protocol::Dialect,
    socket::{Ending, Socket, Stream},
    tls,
    traffic::Traffic,
};
use crate::model::{Closer, ConnectionFault, FaultId, Wire};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an ended connection may take to hand over its last bytes.
const LINGER: Duration = Duration::from_secs(10);
/// A peer that meets an RST on a write may never read the bytes before it, so they get a head start.
const HEAD_START: Duration = Duration::from_millis(50);

/// `orders` closes only after both sockets have, which is what draining waits for.
pub(crate) async fn run(
    dialect: Dialect,
    link: Arc<Link>,
    subject: TcpStream,
    upstream: SocketAddr,
    spoiler: Option<(FaultId, ConnectionFault)>,
    mut orders: UnboundedReceiver<Order>,
) {
    let mut broker = match timeout(CONNECT_TIMEOUT, TcpStream::connect(upstream)).await {
        Ok(Ok(broker)) if broker.set_nodelay(true).is_ok() => broker,
        _ => {
            link.disconnect(Closer::Upstream);
            subject.reset_on_drop();
            return drop(subject);
        }
    };
    let Some(certificates) = &link.config().tls else {
        return Relay::new(dialect, link, subject, broker).run(Vec::new(), &mut orders).await;
    };
    // A handshake that fails takes its stream with it.
    let (socket, mut deferred) = (SockRef::from(&subject).try_clone(), Vec::new());
    let accepted = tokio::select! {
        accepted = tls::accept(&dialect, &link, certificates, spoiler, subject, &mut broker) => accepted,
        // A spoilt handshake ends by itself. Cut short, it would hide whether the subject saw the refusal.
        () = order_to_end(&mut orders, &mut deferred), if spoiler.is_none() => Err(Closer::Tap),
    };
    match accepted {
        Ok(subject) => {
            drop(socket);
            Relay::new(dialect, link, subject, broker).run(deferred, &mut orders).await;
        }
        Err(by) => {
            link.disconnect(by);
            // It fails only on a connection that is gone already.
            let _ = socket.and_then(|socket| socket.set_linger(Some(Duration::ZERO)));
        }
    }
}

/// The other orders are about frames, of which there are none before the handshake is over.
async fn order_to_end(orders: &mut UnboundedReceiver<Order>, deferred: &mut Vec<Order>) {
    while let Some(order) = orders.recv().await.filter(|order| !matches!(order, Order::Reset | Order::Close)) {
        deferred.push(order);
    }
}

struct Relay<S, B> {
    link: Arc<Link>,
    subject: Socket<S>,
    broker: Socket<B>,
    traffic: Traffic,
    half_open: bool,
    draining: bool,
    deadline: Option<Instant>,
}

impl<S: Stream, B: Stream> Relay<S, B> {
    fn new(dialect: Dialect, link: Arc<Link>, subject: S, broker: B) -> Self {
        Self {
            traffic: Traffic::new(dialect, Arc::clone(&link)),
            link,
            subject: Socket::new(subject),
            broker: Socket::new(broker),
            half_open: false,
            draining: false,
            deadline: None,
        }
    }

    async fn run(mut self, earlier: Vec<Order>, orders: &mut UnboundedReceiver<Order>) {
        if earlier.into_iter().try_for_each(|order| self.obey(order)).is_break() {
            return;
        }
        loop {
            let first = match self.deadline {
                None => self.wait(orders).await,
                Some(deadline) if Instant::now() >= deadline => return,
                Some(deadline) => timeout_at(deadline, self.wait(orders)).await.unwrap_or_default(),
            };
            // Orders are taken after reading and before routing, so none is late for a byte that came after it.
            let mut given = first.into_iter().chain(std::iter::from_fn(|| orders.try_recv().ok()));
            if given.try_for_each(|order| self.obey(order)).is_break() || self.route().is_break() || self.wind_down() {
                return;
            }
        }
    }

    /// Returns after some I/O or with an order.
    async fn wait(&mut self, orders: &mut UnboundedReceiver<Order>) -> Option<Order> {
        let Traffic { requests, replies, waits, .. } = &mut self.traffic;
        poll_fn(|context| {
            // Held requests never stop the reading, or a subject that goes away would not be noticed.
            let read_subject = requests.outbox.size < limits::UNSENT;
            let read_broker = replies.outbox.size < limits::UNSENT && replies.held_size < limits::HELD_REPLIES;
            let moved = self.subject.poll(context, &mut replies.outbox, read_subject)
                | self.broker.poll(context, &mut requests.outbox, read_broker);
            if let Poll::Ready(Some(number)) = waits.poll_next_unpin(context) {
                return Poll::Ready(Some(Order::Release(Holder::Wait(number))));
            }
            match orders.poll_recv(context) {
                // With the switchboard gone, nobody is left to end this connection.
                Poll::Ready(order) => Poll::Ready(order.or(Some(Order::Reset))),
                Poll::Pending if moved => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        })
        .await
    }

    fn obey(&mut self, order: Order) -> ControlFlow<()> {
        match order {
            Order::Reset => return self.reset(),
            Order::Close => self.close(),
            Order::HalfOpen => {
                self.half_open = true;
                self.traffic.swallow();
            }
            Order::Hold(id) => self.traffic.hold(id),
            Order::Release(_) if self.subject.ended.is_some() => {}
            Order::Release(holder) => self.traffic.release(holder),
            Order::Drain => self.draining = true,
        }
        Continue(())
    }

    fn route(&mut self) -> ControlFlow<()> {
        if std::mem::take(&mut self.subject.has_spoken) {
            self.link.hear();
        }
        if let Err(error) = self.traffic.read_requests(&mut self.subject.input) {
            self.link.record(Wire::Garbage { reason: error.to_string() });
            return self.reset();
        }
        if let Err(error) = self.traffic.read_replies(&mut self.broker.input) {
            self.link.out_of_scope(format!("the tap cannot read what the broker sent: {error}"));
            return self.reset();
        }
        match self.traffic.verdict {
            Some(Ending::Reset) => return self.reset(),
            Some(Ending::Close) if self.traffic.replies.held_size == 0 => self.close(),
            _ => {}
        }
        Continue(())
    }

    fn reset(&mut self) -> ControlFlow<()> {
        self.link.disconnect(Closer::Tap);
        self.broker.reset(&mut self.traffic.requests.outbox);
        self.subject.reset(&mut self.traffic.replies.outbox);
        Break(())
    }

    /// Reading goes on, because closing a socket with unread bytes would turn the FIN into an RST.
    fn close(&mut self) {
        self.link.disconnect(Closer::Tap);
        self.half_open = false;
        self.traffic.swallow();
        self.subject.finish(Ending::Close);
        self.broker.finish(Ending::Close);
        self.end_within(LINGER);
    }

    /// Passes each side's ending on to the other, and returns whether all is over.
    fn wind_down(&mut self) -> bool {
        if let Some(ending) = self.subject.ended {
            self.link.disconnect(Closer::Subject);
            self.traffic.discard_held();
            self.half_open &= !self.draining && self.broker.ended.is_none();
            if !self.half_open {
                self.broker.finish(ending);
                self.end_within(LINGER);
            }
        }
        if self.link.is_live() && self.link.scene.expects_resets.load(Ordering::Relaxed) {
            self.broker.ended = self.broker.ended.and(Some(Ending::Reset));
        }
        if let Some(ending) = self.broker.ended.filter(|ending| !self.conceals(*ending)) {
            self.link.disconnect(Closer::Upstream);
            self.subject.finish(ending);
            self.end_within(LINGER);
        }
        if [self.subject.finished, self.broker.finished].contains(&Some(Ending::Reset)) {
            self.end_within(HEAD_START);
        }
        self.subject.is_done() && self.broker.is_done()
    }

    /// Whether a fault keeps the broker's ending from the subject for now. A FIN queues behind held replies.
    fn conceals(&self, ending: Ending) -> bool {
        let queued = ending == Ending::Close && self.traffic.replies.held_size > 0;
        self.subject.ended.is_none() && (self.half_open || self.traffic.is_on_hold() || queued)
    }

    fn end_within(&mut self, time: Duration) {
        let latest = Instant::now() + time;
        self.deadline = Some(self.deadline.map_or(latest, |deadline| deadline.min(latest)));
    }
}
