use roost_api::gateway::{Call, Need};
use roost_api::image;
use roost_api::node::fleet::Thing;
use roost_api::node::{Action, Request};
use roost_wire::Kind;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::rig::{Candidate, LONG, Leader, POSTGRES, eventually};
use crate::protocol::{Hello, dial};
use crate::simulated::Replica;
use crate::{Membership, NodeState, Token, trust};

#[tokio::test]
async fn only_a_token_lets_a_node_in_and_its_certificate_is_good_for_itself_alone() {
    let leader = Leader::start(LONG).await;
    let (servers, token) = (leader.servers(), leader.token().await);
    let text = token.to_string();
    assert!(format!(" {}\r\n{}\n", &text[..80], &text[80..]).parse::<Token>().is_ok());
    assert!(text[..text.len() - 8].parse::<Token>().is_err());
    let guess = Token { secret: [0; 20], ..token.clone() };
    assert_eq!(Membership::join(&guess, &servers, "a").await.err().unwrap().kind, Kind::Unauthorized);
    assert_eq!(Membership::join(&token, &servers, "../a").await.err().unwrap().kind, Kind::Invalid);

    let (mut a, b) = (leader.join("a").await, leader.join("b").await);
    assert_eq!(a.host.membership.charter, "charter");
    assert!(Membership::join(&token, &servers, "a").await.unwrap().name.starts_with("a-"));
    leader.fleet.revoke_tokens().await.unwrap();
    assert_eq!(Membership::join(&token, &servers, "c").await.err().unwrap().kind, Kind::Unauthorized);

    let anonymous = trust::connector(&token.authority, None).unwrap();
    for tls in [anonymous, a.host.membership.connector().unwrap()] {
        let node = || b.host.membership.id.clone();
        for hello in [
            Hello::Orders { node: node(), version: String::new() },
            Hello::Calls { node: node() },
            Hello::Client { peer: leader.own.plain_address(), is_https: false },
        ] {
            assert_eq!(dial::<Value>(&tls, &servers[0], &hello).await.err().unwrap().kind, Kind::Forbidden);
        }
    }
    // Another fleet's authority is not believed by either side.
    let other = trust::Authority::new(&[2; 32]).unwrap();
    let key = trust::new_key().unwrap();
    let forged = other.certify_node(&b.host.membership.id, key.public_key_raw()).unwrap();
    let forger = trust::connector(&token.authority, Some((&forged, key.serialized_der()))).unwrap();
    for tls in [forger, trust::connector(&other.certificate, None).unwrap()] {
        assert!(dial::<Value>(&tls, &servers[0], &Hello::Who).await.is_err());
    }

    let (own, stranger) = if leader.create("x").await == "a" { (&a, &b) } else { (&b, &a) };
    let call = Call { computer: "x".into(), need: Need::Inference { conversation: None } };
    for (member, answer) in [(own, Ok("x".to_owned())), (stranger, Err(Kind::Forbidden))] {
        let calls = member.host.calls.subscribe().wait_for(Option::is_some).await.unwrap().clone().unwrap();
        assert_eq!(calls.call::<String>(&call).await.map_err(|error| error.kind), answer);
    }

    assert_eq!(leader.fleet.remove_node("a").await.unwrap_err().kind, Kind::Conflict);
    leader.drain("a").await;
    assert_eq!(leader.fleet.remove_node("a").await.unwrap().state, NodeState::Drained);
    assert_eq!(a.plug.take().unwrap().await.unwrap().kind, Kind::Unauthorized);
}

#[tokio::test]
async fn a_node_can_neither_delete_nor_replace_what_was_never_its_own() {
    let leader = Leader::start(LONG).await;
    let mut a = leader.join("a").await;
    leader.create("x").await;
    let snapshot = image::Order::Snapshot { computer: "x".into(), id: "own".into(), with_memory: false };
    leader.node.call::<Value>(&Request::Image(snapshot)).await.unwrap();
    leader.act("x", Action::Sleep).await.unwrap();
    leader.drain("a").await;

    let b = leader.join_as("b", leader.servers(), |host| host.contents().deleted.push("x".into())).await;
    eventually("it was heard", async || b.host.contents().deleted.is_empty()).await;
    assert_eq!(leader.list().await.len(), 1);
    assert_eq!(b.host.report(&Thing::Image("own".into()), &Replica::default()).await, Ok(false));

    a.plug = None;
    a.host.contents().deleted.push("x".into());
    a.plug = Some(a.host.plug(leader.servers()));
    eventually("its last node was believed", async || leader.list().await.is_empty()).await;
}

#[tokio::test]
async fn a_database_of_another_fleet_or_a_newer_release_is_refused_untouched() {
    let database = POSTGRES.database().unwrap();
    drop(Candidate::start(&database, LONG).lead().await);
    let refusal = async |mut candidate: Candidate| candidate.server.elected().await.err().unwrap().message;
    assert!(refusal(Candidate::with_secret(&database, LONG, [2; 32])).await.contains("other secrets"));
    POSTGRES.psql(&database, "UPDATE fleet_leader SET format = 2").unwrap();
    assert!(refusal(Candidate::start(&database, LONG)).await.contains("format 2"));
    assert_eq!(POSTGRES.psql(&database, "SELECT term FROM fleet_leader").unwrap(), "1");
}

#[tokio::test]
async fn a_follower_relays_with_the_clients_address_and_holds_a_client_until_there_is_a_leader() {
    let database = POSTGRES.database().unwrap();
    let first = Candidate::start(&database, LONG).lead().await;
    let follower = Candidate::start(&database, LONG);
    let exchange = async |mut client: TcpStream, leader: &Leader| {
        client.write_all(b"question").await.unwrap();
        client.shutdown().await.unwrap();
        let listener = TcpListener::from_std(leader.own.plain.try_clone().unwrap()).unwrap();
        let (mut accepted, peer) = listener.accept().await.unwrap();
        assert_eq!(crate::client_of(peer), client.local_addr().unwrap());
        let mut said = String::new();
        accepted.read_to_string(&mut said).await.unwrap();
        accepted.write_all(b", answer").await.unwrap();
        drop(accepted);
        client.read_to_string(&mut said).await.unwrap();
        assert_eq!(said, "question, answer");
    };
    exchange(TcpStream::connect(follower.plain_address()).await.unwrap(), &first).await;

    let address = first.own.address.clone();
    drop(first);
    eventually("the leader had ended", async || TcpStream::connect(&address).await.is_err()).await;
    let client = TcpStream::connect(follower.plain_address()).await.unwrap();
    let second = follower.lead().await;
    assert_eq!(second.fleet.leadership().term, 2);
    exchange(client, &second).await;
}
