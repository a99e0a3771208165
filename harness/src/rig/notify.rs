//! Word of what is going on.

use std::sync::Arc;

/// Takes lines of progress, such as what is being fetched.
pub(crate) type Notify = Arc<dyn Fn(&str) + Send + Sync>;
