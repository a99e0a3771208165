//! Decides which smaller schedules to try, and which is the best so far.
//!
//! proptest's own shrinking tries one value at a time and trusts each result. Here a run may take a whole deadline
//! and may miss by chance, so many candidates run at once, and one that is to be kept runs several times.

use std::{
    cmp::Reverse,
    collections::{HashMap, VecDeque},
};

use super::{
    knobs::{Knobs, Levels, Place},
    schedule::Schedule,
};
use crate::subject::Subject;

/// How often the best candidate is run.
const RUNS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Candidate(usize);

struct Record {
    levels: Levels,
    schedule: Schedule,
    hits: u32,
    misses: u32,
    running: u32,
}

impl Record {
    fn size(&self) -> (usize, u32) {
        (self.schedule.step_count(), self.levels.iter().copied().map(u32::from).sum())
    }
}

pub(crate) struct Shrinker<'a> {
    subject: &'a Subject,
    knobs: Knobs,
    /// The original comes first.
    records: Vec<Record>,
    /// By the levels that were asked for, and by those that they came to.
    known: HashMap<Levels, usize>,
    /// What to try next. `None` after a result, which may change that.
    queue: Option<VecDeque<usize>>,
}

impl<'a> Shrinker<'a> {
    /// `original` has shown the violation once.
    pub(crate) fn new(original: Schedule, subject: &'a Subject) -> Self {
        let knobs = Knobs::of(original.clone());
        let record = Record { levels: knobs.highest(), schedule: original, hits: 1, misses: 0, running: 0 };
        Self { subject, known: HashMap::from([(knobs.highest(), 0)]), knobs, records: vec![record], queue: None }
    }

    /// The search goes on from a single hit, but that is not yet worth keeping.
    pub(crate) fn best(&self) -> &Schedule {
        let is_confirmed = |record: &Record| record.hits > 1 || record.hits + record.misses >= RUNS;
        &self.records[self.standing_among(is_confirmed).0].schedule
    }

    /// A run to start now. With none, and none running, shrinking is over.
    pub(crate) fn next(&mut self) -> Option<(Candidate, &Schedule)> {
        if self.queue.is_none() {
            self.queue = Some(self.plan());
        }
        let index = self.queue.as_mut()?.pop_front()?;
        self.records[index].running += 1;
        Some((Candidate(index), &self.records[index].schedule))
    }

    pub(crate) fn report(&mut self, Candidate(index): Candidate, reproduced: bool) {
        let record = &mut self.records[index];
        record.running -= 1;
        *(if reproduced { &mut record.hits } else { &mut record.misses }) += 1;
        self.queue = None;
    }

    /// Whether a run of it can no longer lead to anything smaller than the best.
    pub(crate) fn is_obsolete(&self, Candidate(index): Candidate) -> bool {
        let best = self.standing().0;
        let (best, other) = (&self.records[best], &self.records[index]);
        best.hits > 1 && best.size() < other.size() && is_within(&best.levels, &other.levels)
    }

    /// A run was ended before it could tell.
    pub(crate) fn withdraw(&mut self, Candidate(index): Candidate) {
        self.records[index].running -= 1;
        self.queue = None;
    }

    /// The best candidate, and how many misses another may have: a smaller schedule must not reproduce less often.
    fn standing(&self) -> (usize, u32) {
        self.standing_among(|_| true)
    }

    fn standing_among(&self, counts: impl Fn(&Record) -> bool) -> (usize, u32) {
        let hits = self.records.iter().enumerate().filter(|(_, record)| record.hits > 0 && counts(record));
        let mut hits: Vec<_> = hits.collect();
        hits.sort_by_key(|(_, record)| Reverse(record.size()));
        let (mut best, mut allowed) = (0, RUNS - 1);
        for (index, record) in hits {
            if record.misses <= allowed {
                best = index;
                allowed = allowed.min(RUNS.saturating_sub(record.hits));
            }
        }
        (best, allowed)
    }

    fn plan(&mut self) -> VecDeque<usize> {
        let (best, allowed) = self.standing();
        let Record { hits, misses, running, .. } = self.records[best];
        let mut queue = VecDeque::from(vec![best; RUNS.saturating_sub(hits + misses + running) as usize]);
        let mut untried = Vec::new();
        for levels in self.combinations(best).into_iter().chain(self.reductions(best)) {
            let index = self.record_of(levels);
            let record = &self.records[index];
            let is_open = record.hits + record.running == 0 && record.misses <= allowed;
            if is_open && record.size() < self.records[best].size() && !untried.contains(&index) {
                untried.push(index);
            }
        }
        // What is part of a schedule that missed will most likely miss too.
        let missed: Vec<_> = self.records.iter().filter(|record| record.hits == 0 && record.misses > 0).collect();
        untried.sort_by_cached_key(|&index| {
            let record = &self.records[index];
            (record.misses, missed.iter().any(|missed| is_within(&record.levels, &missed.levels)))
        });
        queue.extend(untried);
        queue
    }

    /// The best without all that other hits did without, which makes many single cuts in one go.
    fn combinations(&self, best: usize) -> Vec<Levels> {
        let mut hits: Vec<_> = self.records.iter().filter(|record| record.hits > 0 && record.misses == 0).collect();
        hits.sort_by_key(|record| record.size());
        let mut common = self.records[best].levels.clone();
        let mut combined: Vec<Levels> = Vec::new();
        for record in hits {
            common = common.iter().zip(&record.levels).map(|(own, other)| *own.min(other)).collect();
            combined.push(common.clone());
        }
        combined.dedup();
        combined.reverse();
        combined
    }

    /// Bold cuts come before small ones.
    fn reductions(&self, best: usize) -> Vec<Levels> {
        let (knobs, levels) = (&self.knobs, &self.records[best].levels);
        let steps = knobs.steps(levels);
        let without_steps = |goes: &dyn Fn(usize) -> bool| {
            knobs.without(levels, |knob| matches!(knob.place, Place::Step(index) if goes(index)))
        };
        let mut found = vec![without_steps(&|_| true), knobs.without(levels, |knob| !knob.is_verb)];
        let mut length = steps.len();
        while length > 1 {
            length = length.div_ceil(2);
            for chunk in steps.chunks(length) {
                found.push(without_steps(&|index| chunk.contains(&index)));
                found.extend((length > 1).then(|| without_steps(&|index| !chunk.contains(&index))));
            }
        }
        let places = [Place::Settings, Place::Policy].into_iter().chain(steps.iter().copied().map(Place::Step));
        found.extend(places.map(|place| knobs.without(levels, |knob| knob.place == place && !knob.is_verb)));
        for (index, _) in knobs.all.iter().enumerate().filter(|(_, knob)| !knob.is_verb) {
            found.extend((0..levels[index]).map(|lower| [&levels[..index], &[lower], &levels[index + 1..]].concat()));
        }
        found
    }

    fn record_of(&mut self, asked: Levels) -> usize {
        if let Some(&index) = self.known.get(&asked) {
            return index;
        }
        let mut levels = asked.clone();
        let schedule = self.knobs.apply(&mut levels, self.subject);
        let index = *self.known.entry(levels.clone()).or_insert(self.records.len());
        if index == self.records.len() {
            self.records.push(Record { levels, schedule, hits: 0, misses: 0, running: 0 });
        }
        self.known.insert(asked, index);
        index
    }
}

fn is_within(part: &Levels, whole: &Levels) -> bool {
    part.iter().zip(whole).all(|(own, other)| own <= other)
}
