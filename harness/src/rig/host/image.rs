//! Names and pulls the servers' images.

use std::time::Duration;

use bollard::{auth::DockerCredentials, query_parameters::CreateImageOptionsBuilder};
use docker_credential::DockerCredential;
use futures::TryStreamExt;

use super::engine::Engine;
use crate::rig::{
    error::{Result, StackError, root_cause},
    notify::Notify,
    tool::{Tool, setting},
};

const PULL: Duration = Duration::from_secs(30 * 60);
/// The name under which `docker login` keeps a login to Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub(crate) fn image_name(tool: Tool) -> Result<String> {
    let spec = tool.spec();
    let given = setting(spec.image_variable).map(|name| name.to_string_lossy().into_owned());
    Ok(given.unwrap_or(format!("{}:{}", spec.repository, tool.version()?)))
}

impl Engine {
    pub(crate) async fn has_image(&self, name: &str) -> bool {
        self.docker.inspect_image(name).await.is_ok()
    }

    pub(super) async fn pull_missing(&self, tools: &[Tool], notify: &Notify) -> Result<()> {
        for &tool in tools {
            let name = image_name(tool)?;
            if !self.has_image(&name).await {
                notify(&format!("pulling {name} (first use only)"));
                let failed = |cause| StackError::Image { tool, image: name.clone(), cause };
                let options = CreateImageOptionsBuilder::new().from_image(&with_tag(&name)).build();
                let progress = self.docker.create_image(Some(options), None, login(registry(&name)));
                let pulled = tokio::time::timeout(PULL, progress.try_for_each(|_| async { Ok(()) })).await;
                pulled.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(root_cause(&error)))?;
            }
        }
        Ok(())
    }
}

/// Without one, the engine pulls every tag. A colon before a slash belongs to the registry's port.
fn with_tag(name: &str) -> String {
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    if has_tag { name.to_owned() } else { format!("{name}:latest") }
}

fn registry(name: &str) -> &str {
    let host = name.split_once('/').map(|(first, _)| first);
    host.filter(|host| (host.contains(['.', ':']) || *host == "localhost") && *host != "docker.io")
        .unwrap_or(DOCKER_HUB)
}

/// Public images need none.
fn login(registry: &str) -> Option<DockerCredentials> {
    let server = DockerCredentials { serveraddress: Some(registry.to_owned()), ..DockerCredentials::default() };
    Some(match docker_credential::get_credential(registry).ok()? {
        DockerCredential::IdentityToken(token) => DockerCredentials { identitytoken: Some(token), ..server },
        DockerCredential::UsernamePassword(username, password) => {
            DockerCredentials { username: Some(username), password: Some(password), ..server }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_one_tag_and_its_registry() {
        for (name, pulled, login) in [
            ("nats", "nats:latest", DOCKER_HUB),
            ("apache/kafka:4", "apache/kafka:4", DOCKER_HUB),
            ("docker.io/library/nats@sha256:ab", "docker.io/library/nats@sha256:ab", DOCKER_HUB),
            ("mirror:5000/nats", "mirror:5000/nats:latest", "mirror:5000"),
            ("ghcr.io/shopify/toxiproxy:2", "ghcr.io/shopify/toxiproxy:2", "ghcr.io"),
        ] {
            assert_eq!((with_tag(name).as_str(), registry(name)), (pulled, login));
        }
    }
}
