//! One scenario's view of the user's store, through the `list` command.

use std::{net::SocketAddr, path::PathBuf, process::Stdio, sync::Arc};

use async_trait::async_trait;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::TcpStream,
    process::Command,
};

use super::{ids::Ids, wire::Opaque};
use crate::{
    downstreams::{datastore::Datastore, director::Director},
    messages::Catalogue,
    model::MessageId,
    rig::{Context, REQUEST, Result, StackError, tap::Dialect, within},
    subject::{Store, Subject},
};

const ADDRESS: &str = "ACKID_STORE_ADDRESS";
const MAX_LISTING_BYTES: usize = 64 << 20;
const SHOWN_CHARS: usize = 500;
const LIST: &str = "run `list` under [store]";

pub(crate) struct Listed {
    store: Store,
    folder: PathBuf,
    address: SocketAddr,
    first_id: MessageId,
}

impl Listed {
    pub(crate) async fn open(subject: &Subject, store: &Store, ids: &Ids, messages: u32) -> Result<Self> {
        let connect = async { TcpStream::connect(&store.address).await.and_then(|own| own.peer_addr()).to("connect") };
        let address = within(REQUEST, "connect", connect).await.map_err(|error| {
            error
                .unreachable(format!("the store at {}", store.address), "Start it, or correct `address` under [store].")
        })?;
        let mut listed = Self { store: store.clone(), folder: subject.folder.clone(), address, first_id: MessageId(1) };
        let ids = ids.take(messages, &subject.deployment, &listed.list().await?);
        let ids =
            ids.ok_or_else(|| StackError::failed("find ids that the store does not hold yet", "empty the store"))?;
        listed.first_id = MessageId(ids.start);
        Ok(listed)
    }

    async fn list(&self) -> Result<Vec<u8>> {
        let environment = [(ADDRESS.to_owned(), self.store.address.clone())];
        let mut command = Command::new(&self.store.list.program);
        command.args(self.store.list.arguments(&environment)).current_dir(&self.folder).envs(environment);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().to(LIST)?;
        within(REQUEST, LIST, async {
            let (listing, complaint) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
            let status = child.wait().await.to(LIST)?;
            let complaint: String = String::from_utf8_lossy(&complaint).trim().chars().take(SHOWN_CHARS).collect();
            let failure = || StackError::failed(LIST, format!("{status}; try it by hand. {complaint}").trim_end());
            status.success().then_some(listing).ok_or_else(failure)
        })
        .await
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_LISTING_BYTES as u64 + 1).read_to_end(&mut bytes).await.to(LIST)?;
    }
    match bytes.len() <= MAX_LISTING_BYTES {
        true => Ok(bytes),
        false => Err(StackError::failed(LIST, "it prints over 64 MiB; empty the store, or print the ids alone")),
    }
}

#[async_trait]
impl Datastore for Listed {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn dialect(&self, _: Arc<Director>) -> Dialect {
        Dialect::new(Opaque::new)
    }

    fn variables(&self, host: &str, port: u16) -> Vec<(&'static str, String)> {
        vec![(ADDRESS, format!("{host}:{port}"))]
    }

    async fn read_back(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>> {
        Ok(catalogue.ids_in(&self.list().await?).into_iter().map(|(_, id)| id).collect())
    }

    fn first_id(&self) -> MessageId {
        self.first_id
    }
}
