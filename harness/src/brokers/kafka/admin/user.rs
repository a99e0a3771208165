//! A subject's user and its ACLs. The controller accepts a change before the broker applies it, so each change
//! ends by asking the broker.

use std::num::NonZeroU32;

use bytes::Bytes;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest,
    SaslAuthenticateRequest, SaslHandshakeRequest,
    alter_user_scram_credentials_request::{ScramCredentialDeletion, ScramCredentialUpsertion},
    create_acls_request::AclCreation,
    delete_acls_request::DeleteAclsFilter,
};
use ring::pbkdf2;

use super::{
    client::{Client, Connection, accepted, text},
    listener::Listener,
};
use crate::{
    model::{Login, LoginMethod},
    rig::{Result, StackError, patiently, random_word},
};

/// A login's first reply tells the iteration count, and so which of the two passwords the broker holds.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const REVOKED_ITERATIONS: NonZeroU32 = NonZeroU32::new(4097).unwrap();

// Kafka's codes for the parts of an ACL.
const ANY: i8 = 1;
const LITERAL: i8 = 3;
const TOPIC: i8 = 2;
const GROUP: i8 = 3;
const CLUSTER: i8 = 4;
const TRANSACTIONAL_ID: i8 = 5;
const ALL: i8 = 2;
const DENY: i8 = 2;
const ALLOW: i8 = 3;

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// On a topic this covers fetching and committing.
    Read = 3,
    Write = 4,
}

#[derive(Clone, Copy)]
pub(crate) struct User<'a> {
    pub(crate) client: &'a Client,
    pub(crate) login: &'a Login,
    /// Each node's SCRAM listener.
    pub(crate) listeners: &'a [Listener],
}

/// The name under which Kafka's clients know this method.
pub(crate) fn mechanism(method: LoginMethod) -> &'static str {
    match method {
        LoginMethod::Plain => "PLAIN",
        LoginMethod::ScramSha512 => "SCRAM-SHA-512",
        _ => "SCRAM-SHA-256",
    }
}

/// Kafka's code for it, and how its secret is made.
struct Scram(i8, pbkdf2::Algorithm, usize);

impl User<'_> {
    /// `None` for the PLAIN user, whom the broker's configuration has.
    fn scram(self) -> Option<Scram> {
        match self.login.method {
            LoginMethod::Plain => None,
            LoginMethod::ScramSha512 => Some(Scram(2, pbkdf2::PBKDF2_HMAC_SHA512, ring::digest::SHA512_OUTPUT_LEN)),
            _ => Some(Scram(1, pbkdf2::PBKDF2_HMAC_SHA256, ring::digest::SHA256_OUTPUT_LEN)),
        }
    }

    pub(crate) async fn create(self) -> Result<()> {
        let resources = [(TOPIC, "*"), (GROUP, "*"), (TRANSACTIONAL_ID, "*"), (CLUSTER, "kafka-cluster")];
        self.add(resources.map(|(kind, name)| self.acl(kind, name, ALL, ALLOW)).into()).await?;
        self.set_revoked(false).await
    }

    pub(crate) async fn delete(self) -> Result<()> {
        let Some(Scram(code, ..)) = self.scram() else { return Ok(()) };
        let user = ScramCredentialDeletion::default().with_name(text(&self.login.username));
        let request = AlterUserScramCredentialsRequest::default();
        self.client.call(0, &request.with_deletions(vec![user.with_mechanism(code)])).await?;
        self.remove(&self.acl(ANY, "", ANY, ANY)).await
    }

    pub(crate) async fn set_revoked(self, revoked: bool) -> Result<()> {
        let Some(Scram(code, algorithm, size)) = self.scram() else { return Ok(()) };
        let (password, iterations) =
            if revoked { (random_word(24), REVOKED_ITERATIONS) } else { (self.login.password.clone(), ITERATIONS) };
        let salt = random_word(16);
        let mut salted = vec![0; size];
        pbkdf2::derive(algorithm, iterations, salt.as_bytes(), password.as_bytes(), &mut salted);
        let credential = ScramCredentialUpsertion::default()
            .with_name(text(&self.login.username))
            .with_mechanism(code)
            .with_iterations(iterations.get() as i32)
            .with_salt(salt.into())
            .with_salted_password(salted.into());
        let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![credential]);
        let response = self.client.call(0, &request).await?;
        accepted("set a password", response.results.iter().map(|user| user.error_code))?;
        for listener in self.listeners {
            patiently(|| async move {
                let applied = self.challenge(&listener.address).await?.ends_with(format!(",i={iterations}").as_bytes());
                applied.then_some(()).ok_or(StackError::Pending("a password to take effect"))
            })
            .await?;
        }
        Ok(())
    }

    /// The broker's first reply in a login; empty if it does not know the user.
    async fn challenge(self, address: &str) -> Result<Bytes> {
        let mechanism = mechanism(self.login.method);
        let mut connection = Connection::open(address).await?;
        let handshake = connection.call(1, &SaslHandshakeRequest::default().with_mechanism(text(mechanism))).await?;
        accepted("offer SCRAM", [handshake.error_code])?;
        let opening = format!("n,,n={},r={}", self.login.username, random_word(16));
        Ok(connection.call(1, &SaslAuthenticateRequest::default().with_auth_bytes(opening.into())).await?.auth_bytes)
    }

    pub(crate) async fn set_denied(self, operation: Operation, topic: &str, denied: bool) -> Result<()> {
        let acl = self.acl(TOPIC, topic, operation as i8, DENY);
        if denied {
            return self.add(vec![acl]).await;
        }
        self.remove(&acl).await?;
        patiently(|| self.applied(&acl, false)).await
    }

    fn acl(self, kind: i8, name: &str, operation: i8, permission: i8) -> AclCreation {
        AclCreation::default()
            .with_resource_type(kind)
            .with_resource_name(text(name))
            .with_resource_pattern_type(LITERAL)
            .with_principal(text(&format!("User:{}", self.login.username)))
            .with_host(text("*"))
            .with_operation(operation)
            .with_permission_type(permission)
    }

    async fn add(self, acls: Vec<AclCreation>) -> Result<()> {
        let response = self.client.call(1, &CreateAclsRequest::default().with_creations(acls.clone())).await?;
        accepted("create an ACL", response.results.iter().map(|acl| acl.error_code))?;
        for acl in &acls {
            patiently(|| self.applied(acl, true)).await?;
        }
        Ok(())
    }

    /// An ACL without a resource name stands for those of every name.
    async fn remove(self, acl: &AclCreation) -> Result<()> {
        let filter = DeleteAclsFilter::default()
            .with_resource_type_filter(acl.resource_type)
            .with_resource_name_filter(Some(acl.resource_name.clone()).filter(|name| !name.is_empty()))
            .with_principal_filter(Some(acl.principal.clone()))
            .with_host_filter(None)
            .with_operation(acl.operation)
            .with_permission_type(acl.permission_type);
        let response = self.client.call(1, &DeleteAclsRequest::default().with_filters(vec![filter])).await?;
        accepted("delete an ACL", response.filter_results.iter().map(|filter| filter.error_code))
    }

    async fn applied(self, acl: &AclCreation, present: bool) -> Result<()> {
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(acl.resource_type)
            .with_resource_name_filter(Some(acl.resource_name.clone()))
            .with_principal_filter(Some(acl.principal.clone()))
            .with_host_filter(None)
            .with_operation(acl.operation)
            .with_permission_type(acl.permission_type);
        let response = self.client.call(1, &request).await?;
        accepted("list ACLs", [response.error_code])?;
        (response.resources.is_empty() != present).then_some(()).ok_or(StackError::Pending("an ACL to take effect"))
    }
}
