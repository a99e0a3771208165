//! The stack of `docker-compose.yml`.

use std::ops::RangeInclusive;

use super::driver::GREETING;
use crate::rig::{
    Result, StackError,
    toxiproxy::{Api, Proxies},
    within,
};

pub(super) const KAFKA_PORTS: [u16; 2] = [19092, 19093];
pub(super) const NATS_PORT: u16 = 14222;
const TOXIPROXY_PORT: u16 = 18474;
const PROXY_PORTS: RangeInclusive<u16> = 18500..=18547;
const REMEDY: &str = "Start the stack with `docker compose up --wait`, beside Ackid's docker-compose.yml.";

pub(super) fn absent(name: &'static str, port: u16) -> impl FnOnce(StackError) -> StackError {
    move |error| error.unreachable(format!("Compose's {name} at 127.0.0.1:{port}"), REMEDY)
}

pub(super) async fn proxies() -> Result<Proxies> {
    let api = Api::new(([127, 0, 0, 1], TOXIPROXY_PORT).into())?;
    within(GREETING, "connect", api.ping()).await.map_err(absent("Toxiproxy", TOXIPROXY_PORT))?;
    Ok(Proxies::Attached { api, ports: PROXY_PORTS })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rig::Tool;

    #[test]
    fn the_compose_file_has_the_pinned_images_and_the_expected_ports() {
        let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docker-compose.yml")).unwrap();
        let images = Tool::BASIC.map(Tool::spec);
        let images = images.map(|spec| format!("${{{}:-{}:{}}}", spec.image_variable, spec.repository, spec.version));
        let ports = [
            format!("{}-{}", KAFKA_PORTS[0], KAFKA_PORTS[1]),
            format!("{}-{}", PROXY_PORTS.start(), PROXY_PORTS.end()),
            NATS_PORT.to_string(),
            TOXIPROXY_PORT.to_string(),
        ];
        for expected in images.into_iter().chain(ports.map(|ports| format!("- 127.0.0.1:{ports}:{ports}\n"))) {
            assert!(file.contains(&expected), "docker-compose.yml lacks {expected}");
        }
    }
}
