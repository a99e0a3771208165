//! Keeps what a process prints, within bounds and without the password.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use tokio::{io::AsyncReadExt, net::unix::pipe};

use crate::{
    history::{Recorder, stamped},
    model::Time,
    sync::lock,
};

const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 8 << 10;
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
    log: Mutex<Log>,
}

struct Log {
    file: BufWriter<File>,
    passwords: Vec<String>,
    clock: Recorder,
    /// When the latest bytes came.
    heard: Time,
    bytes: usize,
    tail: VecDeque<(Time, String)>,
    /// A subject that hangs may never end its last line, and that one often says why.
    open_line: Vec<u8>,
}

impl Output {
    pub(super) fn create(path: &Path, passwords: Vec<String>, clock: Recorder) -> io::Result<Self> {
        let file = BufWriter::new(File::create(path)?);
        let log =
            Log { file, passwords, clock, heard: Time::ZERO, bytes: 0, tail: VecDeque::new(), open_line: Vec::new() };
        Ok(Self { path: path.to_owned(), log: Mutex::new(log) })
    }

    /// Returns once every process that holds the pipe has gone.
    pub(super) async fn capture(&self, mut pipe: pipe::Receiver) {
        let mut chunk = vec![0; MAX_LINE_BYTES];
        let (mut lines, mut bytes) = (0, 0);
        while let Ok(size @ 1..) = pipe.read(&mut chunk).await {
            (lines, bytes) = (lines + self.log().append(&chunk[..size]), bytes + size);
            if lines >= BURST_LINES || bytes >= BURST_BYTES {
                tokio::time::sleep(REST * (lines / BURST_LINES).max(1) as u32).await;
                (lines, bytes) = (0, 0);
            }
        }
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        let recently = self.log().recent().any(|line| line.contains(text));
        recently || std::fs::read_to_string(&self.path).is_ok_and(|log| log.contains(text))
    }

    pub(super) fn last_lines(&self) -> Vec<String> {
        let lines: Vec<_> = self.log().recent().collect();
        let last = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
        last.iter().map(|line| line.trim_end().chars().take(SHOWN_CHARS).collect()).collect()
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }
}

impl Log {
    /// Returns how many lines the chunk ended.
    fn append(&mut self, mut chunk: &[u8]) -> usize {
        let mut lines = 0;
        self.heard = self.clock.now();
        while let Ok(1..) = BufRead::read_until(&mut chunk, b'\n', &mut self.open_line) {
            if self.open_line.ends_with(b"\n") || self.open_line.len() >= MAX_LINE_BYTES {
                self.end_line();
                lines += 1;
            }
        }
        // A full disk must not block the subject; the history reports it.
        let _ = self.file.flush();
        lines
    }

    fn open_text(&self) -> String {
        let text = String::from_utf8_lossy(&self.open_line).into_owned();
        self.passwords.iter().fold(text, |text, password| text.replace(password, "[password]"))
    }

    fn end_line(&mut self) {
        let line = self.open_text();
        self.open_line.clear();
        let stamped = stamped(self.heard, &line);
        if self.bytes < MAX_LOG_BYTES && !line.is_empty() {
            let _ = writeln!(self.file, "{}", stamped.trim_end_matches('\n'));
        }
        self.bytes += stamped.len();
        if self.tail.len() == TAIL_LINES {
            self.tail.pop_front();
        }
        self.tail.push_back((self.heard, line));
    }

    fn recent(&self) -> impl Iterator<Item = String> {
        self.tail.iter().map(|(_, line)| line.clone()).chain((!self.open_line.is_empty()).then(|| self.open_text()))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.end_line();
        if self.bytes > MAX_LOG_BYTES {
            let tail: String = self.tail.drain(..).map(|(at, line)| stamped(at, line.trim_end()) + "\n").collect();
            let _ = write!(self.file, "[ackid: the log is full; the last lines follow]\n{tail}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Output, Recorder};

    #[test]
    fn the_password_is_hidden_wherever_the_reads_split_it() {
        let printed = b"login s3cret failed\nagain with s3cret";
        let file = tempfile::NamedTempFile::new().unwrap();
        for split in 0..printed.len() {
            let output = Output::create(file.path(), vec!["s3cret".to_owned()], Recorder::in_memory()).unwrap();
            let ended = [&printed[..split], &printed[split..]].map(|chunk| output.log().append(chunk));
            let hidden = ["login [password] failed", "again with [password]"];
            assert_eq!((output.last_lines(), ended[0] + ended[1]), (hidden.map(String::from).into(), 1));
            drop(output);
            let log = std::fs::read_to_string(file.path()).unwrap();
            assert_eq!(log.lines().map(|line| line.split_once("s  ").unwrap().1).collect::<Vec<_>>(), hidden);
        }
    }
}
