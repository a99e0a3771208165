//! Starts a nats-server for one scenario, and changes what its subject may do.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use async_nats::{Client, ConnectOptions};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::stack::{
    Login, Names, Port,
    error::{Context, REQUEST, Result, StackError},
    host::{CONFIG_FILE, Host, Launch, Server},
    lease::Access,
    request::random_word,
    tool::Tool,
};

/// Every way to read a stream or to settle. Subscriptions stay allowed: the server would drop them for good, and no
/// client expects that.
const SOURCE_SUBJECTS: [&str; 4] =
    ["$JS.API.CONSUMER.>", "$JS.API.STREAM.MSG.GET.>", "$JS.API.DIRECT.GET.>", "$JS.ACK.>"];

pub(super) async fn connect(address: &str, login: Option<&Login>) -> Result<Client> {
    let mut options = ConnectOptions::new().name("ackid").request_timeout(Some(REQUEST)).ignore_discovered_servers();
    if let Some(login) = login {
        options = options.user_and_password(login.username.clone(), login.password.clone());
    }
    options.connect(address).await.to("reach NATS")
}

pub(in crate::stack) struct OwnServer {
    pub(in crate::stack) server: Arc<Server>,
    pub(in crate::stack) port: Arc<Port>,
    config: Config,
    withdrawn: Mutex<BTreeSet<Access>>,
}

impl OwnServer {
    pub(in crate::stack) async fn start(host: &Host, logs: &Path, names: &Names) -> Result<Self> {
        let port = Arc::new(Port::free()?);
        let config = Config {
            listen: format!("{}:{}", host.interface(), port.number()),
            names: names.clone(),
            admin: Login::random("admin".into()),
            system: Login::random("system".into()),
        };
        let launch = Launch {
            tool: Tool::Nats,
            arguments: vec!["--config".into(), CONFIG_FILE.into()],
            environment: &[],
            config: config.render(&BTreeSet::new()),
            ports: vec![port.clone()],
            log: logs.join("nats.log"),
        };
        Ok(Self { server: Arc::new(host.launch(launch).await?), port, config, withdrawn: Mutex::default() })
    }

    pub(super) async fn connect(&self) -> Result<Client> {
        let admin = self.config.names.login.is_some().then_some(&self.config.admin);
        connect(&self.port.address().to_string(), admin).await
    }

    /// Asks for the reload by request, because the reply says that it is done, and a signal would not.
    pub(super) async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        const ACTION: &str = "reload the configuration of NATS";
        let mut all = self.withdrawn.lock().await;
        if withdrawn {
            all.insert(access);
        } else {
            all.remove(&access);
        }
        self.server.configure(&self.config.render(&all)).await?;
        let system = connect(&self.port.address().to_string(), Some(&self.config.system)).await?;
        let subject = format!("$SYS.REQ.SERVER.{}.RELOAD", system.server_info().server_id);
        let reply = system.request(subject, "".into()).await.to(ACTION)?;
        match serde_json::from_slice::<Value>(&reply.payload).to(ACTION)?.get("error") {
            Some(error) => Err(StackError::failed(ACTION, error.to_string())),
            None => Ok(()),
        }
    }
}

struct Config {
    listen: String,
    names: Names,
    admin: Login,
    system: Login,
}

impl Config {
    fn render(&self, withdrawn: &BTreeSet<Access>) -> String {
        let user = |login: &Login| json!({ "user": login.username, "password": login.password });
        let mut config = json!({ "listen": self.listen, "jetstream": { "store_dir": "data" } });
        if let Some(login) = &self.names.login {
            let mut subject = user(login);
            let mut denied = Vec::new();
            for access in withdrawn {
                match access {
                    Access::Password => subject["password"] = random_word(24).into(),
                    Access::Source => denied.extend(SOURCE_SUBJECTS),
                    Access::DeadLetter => denied.extend(self.names.dead_letter.as_deref()),
                }
            }
            if !denied.is_empty() {
                subject["permissions"] = json!({ "publish": { "deny": denied } });
            }
            config["system_account"] = "SYSTEM".into();
            config["accounts"] = json!({
                "SCENARIO": { "jetstream": "enabled", "users": [user(&self.admin), subject] },
                "SYSTEM": { "users": [user(&self.system)] },
            });
        }
        // The server's own format takes JSON.
        format!("{config:#}\n")
    }
}
