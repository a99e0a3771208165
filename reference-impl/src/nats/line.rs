//! The deliveries that wait for their call, and the count of the workers that take them. Pure bookkeeping.

use std::collections::VecDeque;

pub(super) struct Line<T> {
    waiting: VecDeque<T>,
    workers: usize,
    most_workers: usize,
}

impl<T> Line<T> {
    pub(super) fn new(most_workers: usize) -> Self {
        Self { waiting: VecDeque::new(), workers: 0, most_workers }
    }

    /// Says whether to start another worker.
    pub(super) fn join(&mut self, delivery: T) -> bool {
        self.waiting.push_back(delivery);
        let is_short = self.workers < self.most_workers;
        self.workers += usize::from(is_short);
        is_short
    }

    /// A worker that gets nothing must end.
    pub(super) fn next(&mut self) -> Option<T> {
        let next = self.waiting.pop_front();
        self.workers -= usize::from(next.is_none());
        next
    }
}

#[cfg(test)]
mod tests {
    use super::Line;

    #[test]
    fn workers_are_started_up_to_the_limit_and_again_once_they_have_ended() {
        let mut line = Line::new(2);
        assert_eq!(['a', 'b', 'c'].map(|delivery| line.join(delivery)), [true, true, false]);
        assert_eq!([(); 4].map(|()| line.next()), [Some('a'), Some('b'), Some('c'), None]);
        assert_eq!(['d', 'e'].map(|delivery| line.join(delivery)), [true, false]);
    }
}
