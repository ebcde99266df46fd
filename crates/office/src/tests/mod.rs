//! The tools as an agent calls them, against real servers.

mod calendar;
mod contacts;
mod faults;
mod mail;
mod recurrence;
mod servers;
mod withheld;

use std::sync::Arc;

use roost_outside::loopback::Loopback;
use roost_outside::{Credential, Outside};
use roost_tools::{Call, Namespace, Output, Plan, Role};
use roost_wire::{Error, Result};
use serde_json::{Value, json};

use self::servers::{ADDRESS, HOST, PASSWORD, Server};
use crate::{Account, MailSecurity, MailServer, Office, Provider};

const ZONE: chrono_tz::Tz = chrono_tz::Europe::Berlin;

fn account(mut fields: Value) -> Account {
    fields["address"] = ADDRESS.into();
    serde_json::from_value(fields).unwrap()
}

fn at(port: u16, security: &str) -> Value {
    json!({ "host": HOST, "port": port, "security": security })
}

fn password(text: &str) -> Arc<Credential> {
    Arc::new(Credential::Password(text.into()))
}

fn trusting(server: &Server) -> Arc<dyn Outside> {
    Arc::new(Loopback { ca: std::fs::read_to_string(server.path("cert")).ok() })
}

struct Tools(Vec<Namespace>, Arc<Office>);

impl Tools {
    fn new(fields: Value, outside: Arc<dyn Outside>) -> Self {
        let office = Office::new(account(fields), password(PASSWORD), outside);
        Self(crate::namespaces(std::slice::from_ref(&office)), office)
    }

    async fn plan_as(&self, id: &str, command: &str, arguments: Value) -> Result<Plan> {
        let (namespace, name) = command.split_once(' ').unwrap();
        let actions = &self.0.iter().find(|known| known.name == namespace).unwrap().actions;
        let call = Call { id: id.into(), role: Role::Task, agent: None, computer: None, zone: ZONE };
        actions.iter().find(|action| action.name == name).unwrap().plan(call, arguments).await
    }

    async fn plan(&self, command: &str, arguments: Value) -> Plan {
        self.plan_as(&roost_wire::random_hex::<8>(), command, arguments).await.unwrap()
    }

    async fn output(&self, command: &str, arguments: Value) -> Output {
        self.plan(command, arguments).await.run.await.unwrap()
    }

    async fn run(&self, command: &str, arguments: Value) -> Value {
        self.output(command, arguments).await.value
    }

    /// One field of each line.
    async fn column(&self, command: &str, arguments: Value, field: &str) -> Vec<String> {
        let lines = self.run(command, arguments).await;
        lines
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line[field].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    async fn fails(&self, command: &str, arguments: Value, saying: &str) -> Error {
        let error = async { self.plan_as("failing", command, arguments).await?.run.await }.await.unwrap_err();
        assert!(error.message.contains(saying), "{saying}: {error:?}");
        error
    }
}

#[test]
fn providers_and_typed_servers_give_secure_accounts() {
    for provider in crate::providers() {
        let account = provider.account("first.last+tag@example.com ");
        assert!([&provider.imap, &provider.smtp].iter().all(|server| server.security != MailSecurity::None));
        assert!(account.caldav.iter().chain(&account.carddav).all(|url| url.scheme() == "https"));
        assert!(
            !account.caldav.is_some_and(|url| url.as_str().contains("ADDRESS")) && !provider.steps.is_empty()
        );
    }
    assert_eq!(Provider::of_address("Owner@GMail.com").unwrap().id, "gmail");
    for (text, port, security) in [
        (" Mail.Example.com", 465, MailSecurity::Tls),
        ("mail.example.com:587", 587, MailSecurity::Starttls),
        ("starttls://mail.example.com", 587, MailSecurity::Starttls),
        ("plain://mail.example.com:1025/", 1025, MailSecurity::None),
    ] {
        assert_eq!(MailServer::smtp(text).unwrap(), MailServer { host: HOST.into(), port, security });
    }
    assert!(MailServer::imap("https://mail.example.com").is_err() && MailServer::imap("").is_err());
    assert!(crate::namespaces(&[]).iter().all(|namespace| namespace.unavailable.is_some()));
}
