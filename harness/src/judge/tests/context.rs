//! The `context.preserved` clause.

use super::*;

fn called_with(on: Broker, name: &str, value: Option<&str>) -> History {
    run(on, "").publish("m").deliver("m").call_as("m", OK, |call| set_header(call, name, value)).settle("m")
}

pairs! {
    a_call_carries_its_tenant: Context on BOTH, "with tenant \"other\", where its own is \"acme\"", |on| {
        ["other", "acme"].map(|tenant| called_with(on, "tenant-id", Some(tenant)))
    };
    a_call_carries_its_user: Context on BOTH, "with user none, where its own is \"user-1\"", |on| {
        [None, Some("user-1")].map(|user| called_with(on, "user-id", user))
    };
    a_call_may_open_a_span_but_not_a_trace: Context on BOTH, "with trace id \"other\", where its own is \"trace\"", |on| {
        ["00-other-span-01", "00-trace-other-01"].map(|parent| called_with(on, "traceparent", Some(parent)))
    };
    an_absent_tenant_stays_absent_or_empty: Context on BOTH, "with tenant \"default\", where its own is none", |on| {
        let delivered = run(on, "").publish_as("m", 0, |m| set_header(&mut m.content, "tenant-id", None)).deliver("m");
        ["default", ""].map(|tenant| delivered.call_as("m", OK, |call| set_header(call, "tenant-id", Some(tenant))))
    };
    a_redelivery_carries_it_too: Context on BOTH, "with tenant none, where its own is \"acme\"", |on| {
        let again = run(on, "").publish("m").fail("m", 1).restart().deliver("m");
        [None, Some("acme")].map(|tenant| again.call_as("m", OK, |call| set_header(call, "tenant-id", tenant)))
    };
}
