use std::os::unix::net::UnixStream as StdStream;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use super::*;

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// A byte stream that outlives its users, as a pipe does, and the messages that its echo server got.
fn echo_server() -> (StdStream, tokio::sync::mpsc::UnboundedReceiver<Bytes>) {
    let (near, far) = UnixStream::pair().unwrap();
    let (seen, log) = tokio::sync::mpsc::unbounded_channel();
    let (reader, writer) = far.into_split();
    tokio::spawn(serve(reader, writer, move |mut stream| {
        let seen = seen.clone();
        tokio::spawn(async move {
            while let Ok(Some(message)) = stream.rx.next().await {
                let (Message::Control(bytes) | Message::Data(_, bytes)) = &message;
                let _ = seen.send(bytes.clone());
                let _ = stream.tx.send(message).await;
            }
        });
    }));
    (near.into_std().unwrap(), log)
}

async fn connect_to(pipe: &StdStream) -> Channel {
    let end = || UnixStream::from_std(pipe.try_clone().unwrap()).unwrap();
    connect(end(), end()).await.unwrap()
}

/// A channel whose far side is the test itself.
async fn hostile() -> (Channel, UnixStream) {
    let (near, mut far) = UnixStream::pair().unwrap();
    let (reader, writer) = near.into_split();
    let greet = async {
        let mut greeting = vec![0; frame::PADDING + 26];
        far.read_exact(&mut greeting).await.unwrap();
        far.write_all(&greeting[frame::PADDING..]).await.unwrap();
    };
    (tokio::join!(connect(reader, writer), greet).0.unwrap(), far)
}

fn encoded(kind: Kind, payload: &[u8]) -> BytesMut {
    let mut bytes = BytesMut::new();
    Frame { kind, stream: 0, payload: Bytes::copy_from_slice(payload) }.encode(&mut bytes);
    bytes
}

#[tokio::test]
async fn a_stalled_stream_does_not_hold_up_another() {
    let (pipe, _log) = echo_server();
    let channel = connect_to(&pipe).await;
    let stalled = channel.open().unwrap();
    let flood = stalled.tx.send(Message::Data(Lane::Main, vec![0; 16 << 20].into()));
    let large = "x".repeat(3 << 20);
    let other = async { channel.request(&large).await.unwrap().rx.control::<String>().await.unwrap() };
    tokio::select! {
        _ = flood => panic!("flow control let 16 MiB through to a stream that nobody reads"),
        echoed = other => assert_eq!(echoed, large),
    }
}

#[tokio::test]
async fn payloads_that_are_held_survive_the_reuse_of_buffers() {
    let (pipe, _log) = echo_server();
    let channel = connect_to(&pipe).await;
    let Stream { tx, mut rx } = channel.open().unwrap();
    let payload = |number: u8| Message::Data(Lane::Main, vec![number; MAX_PAYLOAD].into());
    let send = async {
        for number in 0..=u8::MAX {
            tx.send(payload(number)).await.unwrap();
        }
    };
    let receive = async {
        let mut held = Vec::new();
        for number in 0..=u8::MAX {
            let message = rx.next().await.unwrap().unwrap();
            assert!(message == payload(number), "{number}");
            held.extend((number % 23 == 0).then_some((number, message)));
        }
        held
    };
    let ((), held) = tokio::join!(send, receive);
    assert!(held.into_iter().all(|(number, message)| message == payload(number)));
}

#[tokio::test]
async fn an_encoded_reply_is_the_value_or_the_error() {
    let (pipe, _log) = echo_server();
    let channel = connect_to(&pipe).await;
    let echo = async |reply: Result<[&str; 2]>| channel.request(&reply).await?.rx.encoded_reply().await;
    assert_eq!(echo(Ok(["a", "}"])).await.unwrap(), r#"["a","}"]"#);
    let error = echo(Err(Error::not_found("it is gone"))).await.unwrap_err();
    assert_eq!((error.kind, &*error.message), (crate::Kind::NotFound, "it is gone"));
}

#[tokio::test]
async fn a_peer_that_breaks_the_protocol_ends_its_channel() {
    let attempts = [
        ("kind 255", BytesMut::from(&[255; 32][..]).to_vec()),
        ("length 4294967295", vec![7, 0, 0, 0, 0, 255, 255, 255, 255]),
        ("may not send Open", encoded(Kind::Open, b"").to_vec()),
        ("granted more", encoded(Kind::Credit, &[1, 0, 0, 0]).to_vec()),
        ("sent more", encoded(Kind::Data, b"").repeat(9000)),
    ];
    for (reason, bytes) in attempts {
        let (channel, mut far) = hostile().await;
        let _stream = channel.open().unwrap();
        let _ = far.write_all(&bytes).await;
        let ended = channel.ended().await;
        assert!(ended.message.contains(reason), "{reason}: {ended}");
    }
}

#[tokio::test]
async fn an_endless_message_ends_the_channel() {
    let (channel, mut far) = hostile().await;
    let mut stream = channel.open().unwrap();
    tokio::spawn(async move {
        while far.write_all(&encoded(Kind::ControlPart, &[b' '; 4096])).await.is_ok() {
            tokio::task::yield_now().await;
        }
    });
    assert!(stream.rx.next().await.is_err());
    assert_eq!(channel.ended().await.kind, crate::Kind::Disconnected);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn a_frame_cut_anywhere_is_never_delivered(
        payload in prop::collection::vec(any::<u8>(), 0..300),
        cut in any::<prop::sample::Index>(),
    ) {
        runtime().block_on(async {
            let (mut pipe, mut log) = echo_server();
            let first = connect_to(&pipe).await;
            let mut stream = first.request(&1).await.unwrap();
            stream.rx.control::<u8>().await.unwrap();
            let frame = encoded(Kind::Data, &payload);
            std::io::Write::write_all(&mut pipe, &frame[..cut.index(frame.len())]).unwrap();
            drop(first);

            let second = connect_to(&pipe).await;
            assert_eq!(second.request(&2).await.unwrap().rx.control::<u8>().await.unwrap(), 2);
            assert_eq!([log.recv().await.unwrap(), log.recv().await.unwrap()], ["1", "2"]);
        });
    }
}
