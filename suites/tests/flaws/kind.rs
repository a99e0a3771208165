//! The kinds into which consumer bugs fall.

macro_rules! kinds {
    ($($kind:ident $title:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn title(self) -> &'static str {
                match self { $(Self::$kind => $title,)* }
            }
        }
    };
}

kinds! {
    Rewind "Failure passed over, wrong rewind"
    Count "Attempt count reset"
    DeadLetter "Dead-letter path"
    Prefetch "Pause or seek drops prefetch"
    Crash "Crash and shutdown"
    Rebalance "Rebalance with work in flight"
    Commit "Commit and coordinator faults"
    Lease "Expired lease"
    Outage "Long outage"
    HalfOpen "Half-open link"
    Log "Unusual logs"
    Overlap "Overlapping calls"
    Policy "Retry policy"
    Connection "Logins and reconnects"
    Content "Body and context"
    Flow "Flow control"
    Sources "Several sources"
    Tiers "Retry topics"
    Envelope "Dead letters in an envelope"
    Batch "Batches"
    Push "Push consumers"
    Rows "Writes to PostgreSQL"
    Duplicates "Inboxes and unique keys"
    Outbox "A row and a record"
    Output "Outputs"
    Transactions "Kafka transactions"
    Store "Other stores"
    Messages "Odd messages"
    Wear "Wear"
    Operators "Operators' work"
    Durability "Durability of its own choices"
    Instances "Every instance"
    Slowness "Slowness"
    Volume "Volume"
}
