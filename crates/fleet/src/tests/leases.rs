use std::time::Duration;

use roost_api::computer::State;
use roost_api::node::{Action, Request};
use roost_db::testing::Cluster;
use roost_wire::Kind;

use super::rig::{Candidate, LONG, Leader, Member, POSTGRES, computer, eventually};
use crate::db::Db;
use crate::{NodeState, trust};

const SHORT: Duration = Duration::from_secs(8);

/// Waits for a write, during which the computer must never run on both.
async fn write_once_moved(leader: &Leader, id: &str, [from, to]: [&Member; 2]) -> u64 {
    let watch = async {
        loop {
            assert!(!(to.runs(id) && from.runs(id)), "{id} runs in two places");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let writes = tokio::select! { writes = leader.write(id) => writes.unwrap(), never = watch => never };
    assert!(to.runs(id) && !from.runs(id));
    writes
}

#[tokio::test]
async fn what_a_node_that_is_cut_off_had_starts_elsewhere_only_after_its_lease() {
    let leader = Leader::start(SHORT).await;
    let mut a = leader.join("a").await;
    for id in ["moved", "stays", "removed", "never-uploaded"] {
        leader.create(id).await;
        leader.write(id).await.unwrap();
    }
    for id in ["moved", "stays", "removed"] {
        assert!(a.host.upload(&computer(id)).await.unwrap());
        leader.write(id).await.unwrap();
    }
    let stale = a.host.contents().copy(&computer("moved")).unwrap().clone();
    let b = leader.join("b").await;

    a.plug = None;
    leader.becomes("a", NodeState::Away).await;
    assert_eq!(leader.list().await.len(), 4);
    assert_eq!(write_once_moved(&leader, "moved", [&a, &b]).await, 2, "the upload's write, and this one");
    assert!(b.host.contents().logs.contains_key("moved"), "its policy goes with it");
    let stays = &leader.list().await["stays"];
    assert!(stays.state == State::Stopped && stays.note.as_ref().unwrap().contains("a is lost"));
    assert!(leader.write("never-uploaded").await.unwrap_err().message.contains("only on the node a"));
    assert!(leader.fleet.remove_node("a").await.unwrap_err().message.contains("only copy"));
    leader.act("removed", Action::Remove).await.unwrap();

    a.plug = Some(a.host.plug(leader.servers()));
    leader.becomes("a", NodeState::Ready).await;
    assert!(!a.has(&computer("moved")) && !a.has(&computer("removed")));
    assert_eq!(leader.write("stays").await, Ok(3), "what nobody asked for meanwhile loses nothing");
    assert_eq!(leader.write("never-uploaded").await, Ok(2));
    eventually("a late upload was refused", async || {
        a.host.report(&computer("moved"), &stale).await == Ok(false)
    })
    .await;
    leader.drain("b").await;
    assert_eq!(leader.write("moved").await, Ok(3));
    assert_eq!(
        a.host.report(&computer("moved"), &stale).await,
        Ok(false),
        "nor does an old fence count on its own node"
    );
}

#[tokio::test]
async fn a_new_leader_honours_the_leases_of_the_last_even_if_its_own_are_shorter() {
    let database = POSTGRES.database().unwrap();
    let first = Candidate::start(&database, 2 * SHORT).lead().await;
    let second = Candidate::start(&database, SHORT);
    let servers = vec![first.own.address.clone(), second.address.clone()];
    let mut a = first.join("a").await;
    first.create("x").await;
    first.create("cut-short").await;
    assert!(a.host.upload(&computer("x")).await.unwrap());
    let b = first.join_as("b", servers.clone(), |_| {}).await;

    a.plug = None;
    a.host.contents().things.remove(&computer("cut-short"));
    drop(first);
    let leader = second.lead().await;
    assert_eq!(leader.list().await.len(), 2);
    assert_eq!(write_once_moved(&leader, "x", [&a, &b]).await, 1);

    let mut deletions = leader.node.request(&Request::WatchDeletions).await.unwrap();
    a.plug = Some(a.host.plug(servers));
    assert_eq!(deletions.rx.reply::<String>().await.unwrap(), "cut-short");
    assert_eq!(leader.list().await.len(), 1);
}

#[tokio::test]
async fn a_leader_that_is_replaced_while_it_lives_can_write_nothing_and_ends() {
    let database = POSTGRES.database().unwrap();
    let mut leader = Candidate::start(&database, LONG).lead().await;
    let election = Db::open(&database, &trust::Authority::new(&[1; 32]).unwrap().fingerprint).await.unwrap();
    let old = election.for_term(1).await.unwrap();
    old.add_node("before", "before").await.unwrap();

    POSTGRES.psql(&database, "UPDATE fleet_leader SET term = 2").unwrap();
    let new = election.for_term(2).await.unwrap();
    for _ in 0..2 {
        // The first meets the connection that it had, and the second tries for another.
        assert!(sqlx::query("DELETE FROM fleet_nodes").execute(&old.pool).await.is_err());
    }
    assert_eq!(new.nodes().await.unwrap().len(), 1);
    assert_eq!(leader.own.server.deposed().await.kind, Kind::Conflict);
}

#[tokio::test]
async fn a_crash_of_the_database_stops_no_computer_and_fails_no_request() {
    let postgres = std::sync::Arc::new(Cluster::start().unwrap());
    let database = postgres.database().unwrap();
    let leader = Candidate::start(&database, LONG).lead().await;
    let _follower = Candidate::start(&database, LONG);
    let a = leader.join("a").await;
    leader.create("x").await;
    let restarted = std::sync::Arc::clone(&postgres);
    let (restart, mut writes) = (tokio::task::spawn_blocking(move || restarted.restart().unwrap()), 0);
    while !restart.is_finished() {
        writes += 1;
        assert_eq!(leader.write("x").await, Ok(writes));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    restart.await.unwrap();
    assert!(a.runs("x") && a.host.upload(&computer("x")).await.unwrap());
    assert_eq!(postgres.psql(&database, "SELECT term FROM fleet_leader").unwrap(), "1");
}

#[tokio::test]
async fn the_time_without_a_database_does_not_count_against_a_node() {
    let database = POSTGRES.database().unwrap();
    let leader = Candidate::start(&database, 3 * SHORT).lead().await;
    let mut a = leader.join("a").await;
    leader.create("x").await;
    assert!(a.host.upload(&computer("x")).await.unwrap());
    leader.write("x").await.unwrap();
    let _b = leader.join("b").await;

    let mut outage = sqlx::PgPool::connect(&database).await.unwrap().begin().await.unwrap();
    sqlx::query("SELECT FROM fleet_leader FOR UPDATE").execute(&mut *outage).await.unwrap();
    leader.becomes("a", NodeState::Lost).await;
    a.plug = None;
    let come_back_last = async {
        outage.rollback().await.unwrap();
        leader.becomes("b", NodeState::Ready).await;
        leader.becomes("a", NodeState::Away).await;
        a.plug = Some(a.host.plug(leader.servers()));
    };
    let (writes, ()) = tokio::join!(leader.write("x"), come_back_last);
    assert_eq!(writes, Ok(2));
}

#[tokio::test]
async fn a_node_that_is_preparing_has_a_lease_and_is_not_ready() {
    let leader = Leader::start(SHORT).await;
    let mut a = leader.join("a").await;
    leader.create("x").await;
    a.plug = None;
    leader.becomes("a", NodeState::Away).await;
    a.host.contents().is_preparing = true;
    a.plug = Some(a.host.plug(leader.servers()));
    let node = async || leader.fleet.nodes().await.unwrap().remove(0);
    let began = node().await.seen_at;
    eventually("it outlasted a lease", async || node().await.seen_at > began + SHORT.as_secs()).await;
    assert_eq!(node().await.state, NodeState::Away);

    a.host.contents().is_preparing = false;
    a.host.contents().standing.overdue = 3;
    assert_eq!(leader.write("x").await, Ok(1));
    assert!(node().await.note.unwrap().contains("overdue: 3"));
}

#[tokio::test]
async fn a_database_that_is_behind_costs_no_node_its_copy() {
    let database = POSTGRES.database().unwrap();
    let leader = Candidate::start(&database, LONG).lead().await;
    let mut a = leader.join("a").await;
    leader.create("moved").await;
    assert!(a.host.upload(&computer("moved")).await.unwrap());
    let stale = a.host.contents().copy(&computer("moved")).unwrap().clone();
    POSTGRES.psql(&database, "CREATE TABLE dump AS TABLE fleet_placements").unwrap();
    let mut b = leader.join("b").await;
    leader.drain("a").await;
    for id in ["new", "not-uploaded"] {
        leader.create(id).await;
    }
    POSTGRES
        .psql(&database, "INSERT INTO dump SELECT * FROM fleet_placements WHERE id = 'not-uploaded'")
        .unwrap();
    let all = ["moved", "new", "not-uploaded"];
    for id in all {
        assert!(b.host.upload(&computer(id)).await.unwrap());
        leader.write(id).await.unwrap();
    }

    (a.plug, b.plug) = (None, None);
    for name in ["a", "b"] {
        leader.becomes(name, NodeState::Away).await;
    }
    leader.fleet.set_draining("a", false).await.unwrap();
    POSTGRES
        .psql(&database, "DELETE FROM fleet_placements; INSERT INTO fleet_placements TABLE dump")
        .unwrap();
    a.host.contents().things.insert(computer("moved"), stale);
    for (name, member) in [("a", &mut a), ("b", &mut b)] {
        member.plug = Some(member.host.plug(leader.servers()));
        leader.becomes(name, NodeState::Ready).await;
    }
    assert!(!a.has(&computer("moved")));
    let uploaded = POSTGRES.psql(&database, "SELECT COUNT(manifest) FROM fleet_placements");
    assert_eq!(uploaded.unwrap(), "3");
    for id in all {
        assert_eq!((leader.write(id).await, leader.node_of(id).await), (Ok(2), Some("b".into())));
    }
}
