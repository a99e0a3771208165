//! The `ACKID_` variables that tell an instance where things are.

use std::{io, net::SocketAddr};

use super::venue::Venue;
use crate::{
    brokers::{driver_of, wrong_login},
    downstreams::http::{BULK_PATH, Endpoint},
    scenario::Start,
};

pub(super) fn variables(
    venue: &Venue,
    endpoint: &Endpoint,
    start: &Start,
    group: &str,
    servers: &[SocketAddr],
) -> io::Result<Vec<(&'static str, String)>> {
    let names = venue.booking.names();
    let scheme = driver_of(venue.setup.broker).scheme();
    let service = &venue.subject.deployment;
    let servers: Vec<_> =
        servers.iter().map(|server| format!("{scheme}{}", service.reach.advertise(*server))).collect();
    let base_url = format!("http://{}", service.reach.advertise(endpoint.address));
    let mut variables = vec![
        ("ACKID_BROKER", venue.setup.broker.to_string()),
        ("ACKID_SERVERS", servers.join(",")),
        ("ACKID_SOURCE", names.inputs.sources.join(",")),
        ("ACKID_GROUP", group.to_owned()),
        ("ACKID_HANDLER_URL", format!("{base_url}{}", service.handler.route.path())),
        ("ACKID_HANDLER_BASE_URL", base_url.clone()),
        ("ACKID_INSTANCE", start.instance.clone()),
    ];
    // A body of the subject's own shape cannot say how its call ends.
    if venue.handler.tally.is_some() && service.message.is_standard() {
        variables.push(("ACKID_BULK_URL", base_url + BULK_PATH));
    }
    variables.extend(names.dead_letter.clone().map(|destination| ("ACKID_DEAD_LETTER", destination)));
    variables.extend(
        Some(&names.inputs.retry).filter(|retry| !retry.is_empty()).map(|retry| ("ACKID_RETRY", retry.join(","))),
    );
    variables.extend(names.output.clone().map(|output| ("ACKID_OUTPUT", output)));
    variables.extend(venue.secrets.tls.clone());
    if let Some(login) = &names.login {
        let login = if start.wrong_password { &wrong_login(login) } else { login };
        variables.extend(venue.secrets.login(login, venue.setup.broker)?);
    }
    Ok(variables)
}
