use std::collections::BTreeSet;

use futures_util::future::join_all;
use roost_api::computer::{Backend, Changes, GIB, Spec, State};
use roost_api::network::{Activity, Traffic};
use roost_api::node::fleet::Thing;
use roost_api::node::{Action, Named, Request};
use roost_api::{gateway, image, volume};
use roost_wire::Kind;
use roost_wire::channel::{Lane, Message};
use serde_json::Value;

use super::rig::{LONG, Leader, computer, eventually};
use crate::NodeState;
use crate::simulated::{Host, Replica};

#[tokio::test]
async fn a_computer_goes_to_its_template_if_there_is_room_and_its_backend() {
    let leader = Leader::start(LONG).await;
    let create = async |id, image, memory| {
        leader.create_with(id, image, Changes { memory, ..Changes::default() }, &[]).await
    };
    assert!(create("none", None, None).await.unwrap_err().message.contains("no node"));
    let with = |backend, gib: u64, template: &'static str| {
        move |host: &Host| {
            let standing = &mut host.contents().standing;
            (standing.backend, standing.memory, standing.free_memory) = (backend, gib * GIB, gib * GIB);
            standing.templates = vec![(template.into(), Spec::default().shape)];
        }
    };
    let small = leader.join_as("small", leader.servers(), with(Backend::Gvisor, 8, "base")).await;
    let _vm = leader.join_as("vm", leader.servers(), with(Backend::Qemu, 512, "desktop")).await;
    let other = leader.join_as("other", leader.servers(), with(Backend::Gvisor, 16, "docker")).await;

    assert_eq!(create("usual", None, None).await.unwrap(), "small");
    assert_eq!(create("unknown", Some("python"), None).await.unwrap(), "vm", "the most free memory");
    assert_eq!(create("large", Some("docker"), Some(32 * GIB)).await.unwrap(), "vm");
    assert_eq!(create("huge", None, Some(1024 * GIB)).await.unwrap_err().kind, Kind::Exhausted);
    leader.act("usual", Action::Sleep).await.unwrap();
    assert_eq!(leader.write("usual").await, Ok(1));
    assert_eq!(leader.node_of("usual").await.unwrap(), "small", "it wakes where it is");

    // The leader has yet to hear of this.
    small.host.contents().standing.free_memory = 0;
    assert_ne!(create("spilled", None, None).await.unwrap(), "small");
    leader.act("usual", Action::Sleep).await.unwrap();
    assert_eq!(leader.write("usual").await, Ok(2));
    assert!(other.runs("usual") && !small.has(&computer("usual")), "to the node with its backend");
    assert_eq!(leader.list().await.into_keys().collect::<Vec<_>>(), ["large", "spilled", "unknown", "usual"]);
}

#[tokio::test]
async fn a_drain_moves_all_with_no_write_lost_and_volumes_images_skills_and_logs_follow() {
    let leader = Leader::start(LONG).await;
    let a = leader.join("a").await;
    let ask = async |request: Request| leader.node.call::<Value>(&request).await.unwrap();
    leader.gateway.call::<()>(&gateway::Request::Configure(Default::default())).await.unwrap();
    let mut skill = leader.node.request(&Request::SetSkill { name: "skill".into(), size: 1 }).await.unwrap();
    let _ = skill.tx.send(Message::Data(Lane::Main, "x".into())).await;
    skill.rx.reply::<Value>().await.unwrap();
    ask(Request::Volume(volume::Request::Create("shared".into()))).await;
    for id in ["one", "two"] {
        leader.create_with(id, None, Changes::default(), &["shared"]).await.unwrap();
    }
    leader.create("busy").await;
    leader.create("asleep").await;
    leader.act("asleep", Action::Sleep).await.unwrap();
    ask(Request::Image(image::Order::Snapshot {
        computer: "busy".into(),
        id: "own".into(),
        with_memory: false,
    }))
    .await;
    let line = |host: &str| Traffic { cursor: 100, ..Traffic::begin(Activity::Lookup, host.into()) };
    a.host.contents().logs.insert("busy".into(), vec![line("before")]);

    leader.fleet.set_draining("a", true).await.unwrap();
    eventually("the drain said why it waits", async || leader.fleet.nodes().await.unwrap()[0].note.is_some())
        .await;
    assert!(a.runs("busy"), "nothing is stopped that has nowhere to go");
    let (drained, mut writes) = (std::cell::Cell::new(false), 0);
    let drain = async {
        let b = leader.join("b").await;
        leader.becomes("a", NodeState::Drained).await;
        drained.set(true);
        b
    };
    let write = async {
        while !drained.get() {
            writes += 1;
            for written in join_all(["busy", "one"].map(|id| leader.write(id))).await {
                assert_eq!(written, Ok(writes));
            }
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    let (b, ()) = tokio::join!(drain, write);
    assert!(["busy", "one", "two"].iter().all(|id| b.runs(id)));
    assert!(b.has(&Thing::Volume("shared".into())) && b.host.contents().is_configured);
    assert!(a.host.contents().logs.is_empty() && b.host.contents().skills.contains("skill"));
    assert_eq!((leader.node_of("asleep").await, leader.list().await["asleep"].state), (None, State::Asleep));
    assert_eq!(leader.write("asleep").await, Ok(1));

    b.host.contents().logs.insert("busy".into(), vec![line("after")]);
    let traffic = async |after| {
        let request = gateway::Request::Traffic { computer: "busy".into(), after, limit: 10, wait: false };
        leader.gateway.call::<Vec<Traffic>>(&request).await.unwrap()
    };
    let lines = traffic(None).await;
    assert_eq!(lines.iter().map(|line| &*line.host).collect::<Vec<_>>(), ["before", "after"]);
    assert_eq!(traffic(Some(lines[0].cursor)).await[0].host, "after");
    assert!(traffic(Some(lines[1].cursor)).await.is_empty());

    assert_eq!(leader.create_with("copy", Some("name@own"), Changes::default(), &[]).await.unwrap(), "b");
    ask(Request::Image(image::Order::Remove(vec!["own".into()]))).await;
    assert!(a.host.contents().things.is_empty() && !b.has(&Thing::Image("own".into())));

    // An awake computer holds its volume where it is, so the other one comes to it.
    leader.fleet.set_draining("a", false).await.unwrap();
    ask(Request::Volume(volume::Request::Create("second".into()))).await;
    assert_eq!(
        leader.create_with("both", None, Changes::default(), &["second", "shared"]).await.unwrap(),
        "b"
    );
}

#[tokio::test]
async fn a_single_machine_brings_its_computers_and_a_burst_is_spread() {
    let leader = Leader::start(LONG).await;
    assert!(leader.fleet.is_empty().await.unwrap());
    leader.fleet.expect(vec![computer("old")]).await.unwrap();
    assert_eq!(leader.list().await.len(), 1);
    assert!(leader.write("old").await.unwrap_err().message.contains("yet to join"));
    let prepare = |host: &Host| {
        for id in ["old", "unlisted"] {
            let copy = Replica::of_computer(
                Named { id: id.into(), name: "named".into() },
                Backend::Gvisor,
                State::Asleep,
            );
            host.contents().things.insert(computer(id), copy);
        }
    };
    let first = leader.join_as("first", leader.servers(), prepare).await;
    assert_eq!((leader.write("old").await, &*leader.list().await["old"].name), (Ok(1), "named"));
    assert!(first.has(&computer("unlisted")), "joining deletes nothing");

    let _second = leader.join("second").await;
    let ids: Vec<_> = (0..8).map(|number| format!("new-{number}")).collect();
    let nodes: BTreeSet<_> = join_all(ids.iter().map(|id| leader.create(id))).await.into_iter().collect();
    assert_eq!(nodes.len(), 2);
}
