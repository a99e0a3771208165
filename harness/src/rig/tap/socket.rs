//! One end of a tapped connection: buffered reading and writing that never block each other.

use std::{
    collections::VecDeque,
    io::{self, IoSlice},
    pin::{Pin, pin},
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::{Buf, Bytes, BytesMut};
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite},
    net::TcpStream,
};

const READ_SIZE: usize = 64 * 1024;
const SLICES_PER_WRITE: usize = 64;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {
    /// Makes dropping the stream send an RST.
    fn reset_on_drop(&self);
}

impl Stream for TcpStream {
    fn reset_on_drop(&self) {
        // It fails only on a connection that is gone already.
        let _ = SockRef::from(self).set_linger(Some(Duration::ZERO));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Close,
    Reset,
}

/// Bytes on their way to a peer.
#[derive(Default)]
pub(crate) struct Outbox {
    chunks: VecDeque<Bytes>,
    pub(crate) size: usize,
}

impl Outbox {
    pub(crate) fn push(&mut self, bytes: Bytes) {
        if !bytes.is_empty() {
            self.size += bytes.len();
            self.chunks.push_back(bytes);
        }
    }

    pub(crate) fn frames(&self) -> usize {
        self.chunks.len()
    }

    #[cfg(test)]
    pub(crate) fn take(&mut self) -> Vec<u8> {
        std::mem::take(self).chunks.into_iter().flatten().collect()
    }

    fn advance(&mut self, mut written: usize) {
        self.size -= written;
        while let Some(chunk) = self.chunks.front_mut() {
            if written < chunk.len() {
                return chunk.advance(written);
            }
            written -= chunk.len();
            self.chunks.pop_front();
        }
    }
}

pub(crate) struct Socket<S> {
    stream: S,
    pub(crate) input: BytesMut,
    /// Bytes have arrived since this was last cleared.
    pub(crate) has_spoken: bool,
    /// How the peer's bytes ended.
    pub(crate) ended: Option<Ending>,
    /// How the tap's bytes are to end, once they are sent.
    finishing: Option<Ending>,
    /// How they did end.
    pub(crate) finished: Option<Ending>,
    write_error: Option<io::ErrorKind>,
}

impl<S: Stream> Socket<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self {
            stream,
            input: BytesMut::new(),
            has_spoken: false,
            ended: None,
            finishing: None,
            finished: None,
            write_error: None,
        }
    }

    pub(crate) fn finish(&mut self, ending: Ending) {
        self.finishing.get_or_insert(ending);
    }

    pub(crate) fn is_done(&self) -> bool {
        self.ended.is_some() && self.finished.is_some()
    }

    /// Sends what the kernel takes at once, and leaves the rest to an RST.
    pub(crate) fn reset(&mut self, outbox: &mut Outbox) {
        while self.poll_write(&mut Context::from_waker(Waker::noop()), outbox).is_ready() {}
        self.stream.reset_on_drop();
    }

    /// Returns whether anything happened.
    pub(crate) fn poll(&mut self, context: &mut Context<'_>, outbox: &mut Outbox, may_read: bool) -> bool {
        let wrote = self.poll_write(context, outbox).is_ready();
        let read = may_read && self.ended.is_none() && self.poll_read(context).is_ready();
        wrote || read
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.input.capacity() - self.input.len() < READ_SIZE / 16 {
            self.input.reserve(READ_SIZE);
        }
        self.ended = match ready!(pin!(self.stream.read_buf(&mut self.input)).poll(context)) {
            Ok(1..) => None,
            // The kernel reports an RST once, and a write may have had the report.
            Ok(0) if self.write_error != Some(io::ErrorKind::ConnectionReset) => Some(Ending::Close),
            // A FIN without TLS's own farewell.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Some(Ending::Close),
            _ => Some(Ending::Reset),
        };
        self.has_spoken |= self.ended.is_none();
        Poll::Ready(())
    }

    /// Pending too when there is nothing to do.
    fn poll_write(&mut self, context: &mut Context<'_>, outbox: &mut Outbox) -> Poll<()> {
        if outbox.size == 0 {
            return self.poll_finish(context);
        }
        if self.write_error.is_some() || self.finished.is_some() {
            outbox.advance(outbox.size);
            return Poll::Ready(());
        }
        let slices: Vec<_> = outbox.chunks.iter().take(SLICES_PER_WRITE).map(|chunk| IoSlice::new(chunk)).collect();
        match ready!(Pin::new(&mut self.stream).poll_write_vectored(context, &slices)) {
            Ok(0) => self.write_error = Some(io::ErrorKind::WriteZero),
            Ok(written) => outbox.advance(written),
            // Reading goes on: the peer's last words may still be there.
            Err(error) => self.write_error = Some(error.kind()),
        }
        Poll::Ready(())
    }

    /// Errors are left for reading to report.
    fn poll_finish(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let _ = ready!(Pin::new(&mut self.stream).poll_flush(context));
        match self.finishing.filter(|_| self.finished.is_none()) {
            None => return Poll::Pending,
            Some(Ending::Close) => drop(ready!(Pin::new(&mut self.stream).poll_shutdown(context))),
            Some(Ending::Reset) => self.stream.reset_on_drop(),
        }
        self.finished = self.finishing;
        Poll::Ready(())
    }
}
