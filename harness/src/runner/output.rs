//! Keeps what a process prints, within bounds and without the password.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
};

const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: u64 = 8 << 10;
const TAIL_LINES: usize = 100;
const SHOWN_LINES: usize = 10;
const SHOWN_CHARS: usize = 300;
/// Reading rests after this many lines or bytes in a row, so that a flood slows its author and nobody else.
const BURST_LINES: usize = 500;
const BURST_BYTES: usize = 256 << 10;
const REST: Duration = Duration::from_millis(10);

/// The log holds the start of the output and, if that is not all, its last lines.
pub(super) struct Output {
    path: PathBuf,
    password: Option<String>,
    log: Mutex<Log>,
}

struct Log {
    file: BufWriter<File>,
    bytes: usize,
    tail: VecDeque<String>,
}

impl Output {
    pub(super) fn create(path: &Path, password: Option<String>) -> io::Result<Self> {
        let log = Log { file: BufWriter::new(File::create(path)?), bytes: 0, tail: VecDeque::new() };
        Ok(Self { path: path.to_owned(), password, log: Mutex::new(log) })
    }

    /// Returns once every process that holds the pipe has gone.
    pub(super) async fn capture(&self, pipe: pipe::Receiver) {
        let mut reader = BufReader::new(pipe);
        let (mut line, mut lines, mut bytes) = (Vec::new(), 0, 0);
        while let Ok(size @ 1..) = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
            self.keep(&line, reader.buffer().is_empty());
            line.clear();
            (lines, bytes) = (lines + 1, bytes + size);
            if lines >= BURST_LINES || bytes >= BURST_BYTES {
                (lines, bytes) = (0, 0);
                tokio::time::sleep(REST).await;
            }
        }
    }

    fn keep(&self, line: &[u8], flush: bool) {
        let mut line = String::from_utf8_lossy(line).into_owned();
        if let Some(password) = &self.password {
            line = line.replace(password, "[password]");
        }
        let mut log = self.log();
        if log.bytes < MAX_LOG_BYTES {
            // A full disk must not block the subject; the history reports it.
            let _ = log.file.write_all(line.as_bytes());
        }
        if flush {
            let _ = log.file.flush();
        }
        log.bytes += line.len();
        if log.tail.len() == TAIL_LINES {
            log.tail.pop_front();
        }
        log.tail.push_back(line);
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        std::fs::read_to_string(&self.path).is_ok_and(|log| log.contains(text))
    }

    pub(super) fn last_lines(&self) -> Vec<String> {
        let log = self.log();
        let last = log.tail.iter().skip(log.tail.len().saturating_sub(SHOWN_LINES));
        last.map(|line| line.trim_end().chars().take(SHOWN_CHARS).collect()).collect()
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.bytes > MAX_LOG_BYTES {
            let tail: String = self.tail.drain(..).collect();
            let _ = write!(self.file, "\n[ackid: {} bytes were printed; the last lines follow]\n{tail}", self.bytes);
        }
    }
}
