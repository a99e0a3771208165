//! Where a protocol keeps what it must remember across connections.

use std::{
    any::Any,
    sync::{Mutex, MutexGuard, OnceLock},
};

use crate::sync::lock;

/// Holds one value, of the type that it is first asked for.
#[derive(Default)]
pub(crate) struct Memo(OnceLock<Box<dyn Any + Send + Sync>>);

impl Memo {
    pub(crate) fn lock<T: Default + Send + 'static>(&self) -> MutexGuard<'_, T> {
        let value = self.0.get_or_init(|| Box::<Mutex<T>>::default());
        lock(value.downcast_ref().expect("a tap speaks one protocol, which keeps one type"))
    }
}
