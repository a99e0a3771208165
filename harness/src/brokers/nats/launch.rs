//! Starts a nats-server, or three, for one scenario, and changes what its subject may do.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use async_nats::{Client, ConnectOptions};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    brokers::{
        login::{new_login, wrong_login},
        request::Names,
        share::Access,
    },
    model::{Login, LoginMethod, Nodes},
    rig::{
        Context, Port, REQUEST, Result, StackError, Tool,
        host::{CONFIG_FILE, Fleet, Host, Launch, log_file},
    },
};

/// Every way to read a stream or to settle. Subscriptions stay allowed: the server would drop them for good, and no
/// client expects that.
const SOURCE_SUBJECTS: [&str; 4] =
    ["$JS.API.CONSUMER.>", "$JS.API.STREAM.MSG.GET.>", "$JS.API.DIRECT.GET.>", "$JS.ACK.>"];

/// A client that is dropped while it reconnects would go on for ever, and meet whoever has the port next. These tries
/// take about a second. A server that was stopped gets a new client when it is back.
const RECONNECTS: usize = 10;

pub(crate) async fn connect(address: &str, login: Option<&Login>) -> Result<Client> {
    let mut options = ConnectOptions::new().name("ackid").request_timeout(Some(REQUEST)).ignore_discovered_servers();
    if let Some(login) = login {
        options = options.user_and_password(login.username.clone(), login.password.clone());
    }
    options.max_reconnects(RECONNECTS).connect(address).await.to("reach NATS")
}

pub(crate) struct OwnServers {
    pub(crate) fleet: Arc<Fleet>,
    /// Where each takes clients.
    pub(crate) ports: Vec<Arc<Port>>,
    config: Config,
    withdrawn: Mutex<BTreeSet<Access>>,
}

impl OwnServers {
    pub(crate) async fn start(host: &Host, logs: &Path, nodes: Nodes, names: &Names) -> Result<Self> {
        let free = |count| (0..count).map(|_| Port::free().map(Arc::new)).collect::<Result<Vec<_>>>();
        let (ports, routes) = (free(nodes.count())?, free(if nodes.is_cluster() { nodes.count() } else { 0 })?);
        let config = Config {
            listen: ports.iter().map(|port| format!("{}:{}", host.interface(), port.number())).collect(),
            routes,
            names: names.clone(),
            admin: new_login(LoginMethod::Password, "admin".into()),
            system: new_login(LoginMethod::Password, "system".into()),
        };
        let launches = ports.iter().enumerate().map(|(index, port)| Launch {
            tool: Tool::Nats,
            arguments: vec!["--config".into(), CONFIG_FILE.into()],
            environment: &[],
            config: config.render(index, &BTreeSet::new()),
            ports: vec![port.clone()],
            log: log_file(logs, "nats", index, ports.len()),
        });
        let fleet = Arc::new(Fleet::launch(host, launches.collect()).await?);
        Ok(Self { fleet, ports, config, withdrawn: Mutex::default() })
    }

    pub(crate) async fn connect(&self, server: usize) -> Result<Client> {
        let admin = self.config.names.login.is_some().then_some(&self.config.admin);
        connect(&self.ports[server].address().to_string(), admin).await
    }

    /// The indices of the servers that were not stopped.
    pub(crate) fn up(&self) -> impl Iterator<Item = usize> {
        (0..self.ports.len()).filter(|&index| !self.fleet.servers[index].is_stopped())
    }

    pub(crate) async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        let mut all = self.withdrawn.lock().await;
        if withdrawn {
            all.insert(access);
        } else {
            all.remove(&access);
        }
        for index in self.up() {
            self.fleet.servers[index].configure(&self.config.render(index, &all)).await?;
            self.reload(index).await?;
        }
        Ok(())
    }

    /// Asks by request, because the reply says that it is done, and a signal would not.
    async fn reload(&self, server: usize) -> Result<()> {
        const ACTION: &str = "reload the configuration of NATS";
        let system = connect(&self.ports[server].address().to_string(), Some(&self.config.system)).await?;
        let subject = format!("$SYS.REQ.SERVER.{}.RELOAD", system.server_info().server_id);
        let reply = system.request(subject, "".into()).await.to(ACTION)?;
        match serde_json::from_slice::<Value>(&reply.payload).to(ACTION)?.get("error") {
            Some(error) => Err(StackError::failed(ACTION, error.to_string())),
            None => Ok(()),
        }
    }
}

pub(crate) fn server_name(index: usize) -> String {
    format!("node-{}", index + 1)
}

struct Config {
    listen: Vec<String>,
    /// Where the servers of a cluster take each other.
    routes: Vec<Arc<Port>>,
    names: Names,
    admin: Login,
    system: Login,
}

impl Config {
    fn render(&self, server: usize, withdrawn: &BTreeSet<Access>) -> String {
        let user = |login: &Login| match login.method {
            LoginMethod::Credentials => json!({ "nkey": login.username }),
            _ => json!({ "user": login.username, "password": login.password }),
        };
        let mut config = json!({ "listen": self.listen[server], "jetstream": { "store_dir": "data" } });
        if let Some(own) = self.routes.get(server) {
            let routes: Vec<_> = self.routes.iter().map(|port| format!("nats://{}", port.address())).collect();
            config["server_name"] = server_name(server).into();
            // Clients that learn the servers' own addresses would connect around the tap.
            config["cluster"] =
                json!({ "name": "ackid", "listen": own.address().to_string(), "routes": routes, "no_advertise": true });
        }
        if let Some(login) = &self.names.login {
            let mut subject =
                if withdrawn.contains(&Access::Password) { user(&wrong_login(login)) } else { user(login) };
            let mut denied = Vec::new();
            for access in withdrawn {
                match access {
                    Access::Password => {}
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
