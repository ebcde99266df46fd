//! One computer's journey between two nodes.

mod rig;

use std::time::Duration;

use roost_api::computer::{Backend, Changes, Computer, State};
use roost_api::image::{self, Stack};
use roost_api::node::fleet::{Held, Order, Settings, Thing};
use roost_api::node::{Action, Named, Request};
use roost_api::volume;
use roost_depot::{Bundle, Depot, Part};
use roost_wire::Kind;
use roost_wire::volume::Mount;

use self::rig::{Fleet, LONG, Peer, until};
use crate::bundles::Purpose;
use crate::jail::Jail;

const ID: &str = "traveller";
/// Only memory holds `/dev/shm`.
const READ: &str = "cat /layer /file /data/file; cat /dev/shm/memory 2>/dev/null";

fn named(id: &str) -> Named {
    Named { id: id.into(), name: id.into() }
}

fn things() -> (Thing, Thing) {
    (Thing::Computer(ID.into()), Thing::Volume("data".into()))
}

async fn journey(backend: Backend) {
    let fleet = Fleet::start(backend);
    let (first, second) = tokio::join!(fleet.node("first"), fleet.node("second"));
    skip_the_base(&fleet, &first).await;
    is_made_only_under_a_lease(&first).await;
    second.grant(LONG).await;
    stays_while_the_bucket_is_away(&fleet, &first).await;
    moves_with_all_that_it_has(&fleet, &first, &second).await;
    sleeps_through_a_short_cut(&second).await;
    outlives_its_node(&fleet, second, &first).await;
    boots_on_another_processor(&fleet, &first).await;
    stays_for_a_leader_that_came_during_its_release(&first).await;
    comes_back_under_an_old_database(&fleet, &first).await;
    leaves_nothing_in_the_bucket(&fleet, &first).await;
}

/// Sending it would be most of the test's cost, and both nodes have it in their cache. Layers travel the same way.
async fn skip_the_base(fleet: &Fleet, node: &Peer) {
    let stock: Stack = node.call(Request::Image(image::Order::Describe("base".into()))).await.unwrap();
    let shared = vec![Part::holding(&format!("images/{}", stock.base.unwrap()), b"").unwrap()];
    let (depot, owner) = (Depot::open(&fleet.settings).unwrap(), Thing::Image("built".into()));
    depot.upload(&owner, 0, None, &Bundle { shared, ..Bundle::default() }).await.unwrap();
}

async fn is_made_only_under_a_lease(node: &Peer) {
    let builder = || {
        Request::Image(image::Order::Builder {
            new: named("builder"),
            from: "base".into(),
            changes: Changes::default(),
        })
    };
    assert_eq!(node.call::<Computer>(builder()).await.unwrap_err().kind, Kind::Disconnected);
    node.grant(LONG).await;
    let standing = node.standing.borrow().clone().unwrap();
    assert!(standing.templates.iter().any(|(image, _)| image == "base") && !standing.vmm.is_empty());

    node.call::<Computer>(builder()).await.unwrap();
    node.run("builder", "echo layer > /layer").await;
    node.call::<Stack>(Request::Image(image::Order::Commit {
        computer: "builder".into(),
        id: "built".into(),
    }))
    .await
    .unwrap();
    node.act("builder", Action::Remove).await.unwrap();
    node.call::<()>(Request::Volume(volume::Request::Create("data".into()))).await.unwrap();
    let (image, volumes) =
        (Some("mine@built".into()), vec![Mount { volume: "data".into(), path: "/data".into() }]);
    let create = Request::Create {
        new: named(ID),
        image,
        changes: Changes::default(),
        env: Default::default(),
        volumes,
    };
    node.call::<Computer>(create).await.unwrap();
    node.run(ID, "echo early > /file").await;
    node.act(ID, Action::Checkpoint("early".into())).await.unwrap();
    node.run(ID, "echo file > /file; echo volume > /data/file; echo memory > /dev/shm/memory").await;
}

async fn stays_while_the_bucket_is_away(fleet: &Fleet, node: &Peer) {
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut away = fleet.settings.clone();
    away.aws.insert("AWS_ENDPOINT_URL".into(), format!("http://{}", deaf.local_addr().unwrap()));
    node.join(&away).await;
    let refusal = node.order::<Held>(Order::Release(things().0)).await.unwrap_err();
    assert!(refusal.message.contains("the bucket failed"), "{refusal}");
    assert_eq!(node.run(ID, READ).await, "layer\nfile\nvolume\nmemory\n");

    let before = fleet.manifest(&things().0);
    node.act(ID, Action::Sleep).await.unwrap();
    until("an upload has failed", async || {
        node.node.member.as_ref().unwrap().schedule.overdue(LONG).1.is_some()
    })
    .await;
    node.join(&fleet.settings).await;
    until("the sleeper is uploaded", async || fleet.manifest(&things().0) > before).await;
}

async fn moves_with_all_that_it_has(fleet: &Fleet, from: &Peer, to: &Peer) {
    let (computer, volume) = things();
    from.act(ID, Action::Wake).await.unwrap();
    assert_eq!(from.order::<Held>(Order::Release(volume.clone())).await.unwrap_err().kind, Kind::Conflict);
    assert_eq!(from.order::<Held>(Order::Release(computer.clone())).await.unwrap().volumes, ["data"]);
    from.order::<Held>(Order::Release(volume.clone())).await.unwrap();
    assert!(!from.node.holds(&computer) && !from.node.holds(&volume));

    fleet.give(&volume, to).await.unwrap();
    let held = fleet.give(&computer, to).await.unwrap();
    let shown = held.computer.unwrap();
    assert_eq!((shown.state, shown.checkpoints), (State::Asleep, vec!["early".to_owned()]));
    assert_eq!(to.order::<Held>(Order::Flush(computer)).await.unwrap().manifest, held.manifest);
    assert_eq!(to.run(ID, READ).await, "layer\nfile\nvolume\nmemory\n");
    to.act(ID, Action::Rollback("early".into())).await.unwrap();
    assert_eq!(to.run(ID, "cat /file").await, "early\n");
    to.run(ID, "echo file > /file; echo memory > /dev/shm/memory").await;

    let image = Thing::Image("built".into());
    let manifest = from.order::<Held>(Order::Flush(image.clone())).await.unwrap().manifest.unwrap();
    to.order::<Held>(Order::Take { thing: image, fence: 0, manifest }).await.unwrap();
    assert_eq!(
        to.call::<Stack>(Request::Image(image::Order::Describe("mine@built".into()))).await.unwrap().layers,
        ["built"]
    );
}

async fn sleeps_through_a_short_cut(node: &Peer) {
    let is = async |state| node.act(ID, Action::Show).await.unwrap().state == state;
    node.cut_off(LONG / 5, LONG);
    until("it sleeps", async || is(State::Asleep).await).await;
    assert_eq!(node.act(ID, Action::Wake).await.unwrap_err().kind, Kind::Disconnected);
    node.cut_off(LONG, LONG);
    until("it wakes by itself", async || is(State::Running).await).await;
    assert_eq!(node.run(ID, READ).await, "layer\nfile\nvolume\nmemory\n");
}

async fn outlives_its_node(fleet: &Fleet, dying: Peer, heir: &Peer) {
    let (computer, volume) = things();
    dying.run(ID, "echo uploaded > /file; echo uploaded > /data/file").await;
    dying.join(&Settings { interval: Duration::from_millis(500), ..fleet.settings.clone() }).await;
    for thing in [&computer, &volume] {
        let flushed = dying.order::<Held>(Order::Flush(thing.clone())).await.unwrap().manifest.unwrap();
        until("it is uploaded unasked", async || fleet.manifest(thing) > flushed).await;
    }
    dying.join(&fleet.settings).await;
    for thing in [&computer, &volume] {
        dying.order::<Held>(Order::Flush(thing.clone())).await.unwrap();
    }
    assert_eq!(dying.run(ID, "cat /dev/shm/memory").await, "memory\n");

    // Only the keeper is left to end it.
    let (jail, node) = (Jail::find(dying.node.find(ID).unwrap().folder.path()).unwrap(), dying.node.clone());
    drop(dying);
    assert!(!jail.ends_within(0));
    node.host
        .lease
        .as_ref()
        .unwrap()
        .extend(roost_keeper::lease::now() + Duration::from_millis(200), LONG)
        .unwrap();
    drop(node);
    until("the keeper ends the computer", async || jail.ends_within(0)).await;

    fleet.give(&volume, heir).await.unwrap();
    let shown = fleet.give(&computer, heir).await.unwrap().computer.unwrap();
    assert!(shown.state == State::Stopped && shown.note.unwrap().contains("its files are as they were at"));
    assert_eq!(heir.run(ID, READ).await, "layer\nuploaded\nuploaded\n");

    let returned = fleet.node("second").await;
    assert_eq!(returned.act(ID, Action::Wake).await.unwrap_err().kind, Kind::Disconnected);
    let late = returned.order::<Held>(Order::Flush(computer.clone())).await.unwrap_err();
    assert_eq!(
        (late.kind, returned.node.member.as_ref().unwrap().claims.of(&computer).fence),
        (Kind::Conflict, 1)
    );
    for thing in [computer, volume] {
        returned.order::<()>(Order::Drop(thing.clone())).await.unwrap();
        assert!(!returned.node.holds(&thing));
    }
}

async fn boots_on_another_processor(fleet: &Fleet, node: &Peer) {
    let (computer, _) = things();
    node.run(ID, "echo memory > /dev/shm/memory").await;
    node.act(ID, Action::Sleep).await.unwrap();
    let Held { fence, manifest, .. } = node.order(Order::Flush(computer.clone())).await.unwrap();
    let mut bundle = node.node.gather(&computer, Purpose::Upload).await.unwrap().unwrap().bundle;
    bundle.processor = "another".into();
    let depot = node.node.member.as_ref().unwrap().depot().unwrap();
    let foreign = depot.upload(&computer, fence, manifest.as_deref(), &bundle).await.unwrap();
    fleet.table.lock().insert(computer.clone(), (fence, foreign));

    let shown = fleet.give(&computer, node).await.unwrap().computer.unwrap();
    assert!(shown.state == State::Stopped && shown.note.unwrap().contains("another processor"));
    assert_eq!(node.run(ID, READ).await, "layer\nuploaded\nuploaded\n");
}

async fn stays_for_a_leader_that_came_during_its_release(node: &Peer) {
    let ((computer, _), member) = (things(), node.node.member.as_ref().unwrap());
    let turn = member.schedule.turn(computer.clone()).await;
    let mut release = std::pin::pin!(tokio::task::unconstrained(node.node.release(member, computer)));
    assert!(futures_util::FutureExt::now_or_never(&mut release).is_none());
    node.order::<Option<Held>>(Order::Holdings).await.unwrap();
    drop(turn);
    assert_eq!(release.await.unwrap_err().kind, Kind::Disconnected);
    assert_eq!(node.act(ID, Action::Show).await.unwrap().state, State::Asleep);
}

async fn comes_back_under_an_old_database(fleet: &Fleet, node: &Peer) {
    let (computer, _) = things();
    node.order::<Held>(Order::Release(computer.clone())).await.unwrap();
    let (newest, pruned) = (fleet.manifest(&computer), format!("{:020}-gone", 0));
    fleet.table.lock().insert(computer.clone(), (0, pruned));
    let shown = fleet.give(&computer, node).await.unwrap().computer.unwrap();
    assert!(shown.note.unwrap().contains("its newest upload"));
    until("the database names one that is there", async || fleet.manifest(&computer) > newest).await;
    assert_eq!(node.run(ID, READ).await, "layer\nuploaded\nuploaded\n");
}

async fn leaves_nothing_in_the_bucket(fleet: &Fleet, node: &Peer) {
    let things: Vec<_> = fleet.table.lock().keys().cloned().collect();
    for thing in things {
        node.order::<()>(Order::Drop(thing.clone())).await.unwrap();
        drop(node.node.member.as_ref().unwrap().schedule.turn(thing.clone()).await);
        node.order::<()>(Order::Forget(thing)).await.unwrap();
    }
    assert_eq!(node.order::<Option<Thing>>(Order::Collect).await.unwrap(), None);
    let depot = node.node.member.as_ref().unwrap().depot().unwrap();
    assert!(depot.fetch_shared("layers/built", &fleet.root("fetched")).await.is_err());
}

#[tokio::test]
async fn a_computer_moves_and_outlives_its_node_on_gvisor() {
    journey(Backend::Gvisor).await;
}

#[tokio::test]
#[ignore = "emulation takes minutes, so the soak runs it"]
async fn a_computer_moves_and_outlives_its_node_on_qemu() {
    journey(Backend::Qemu).await;
}
