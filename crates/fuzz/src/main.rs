//! Run by `scripts/fuzz`. Whatever the guest sends, the host must neither panic, hang nor swell.
#![no_main]

use roost_wire::Result;
use roost_wire::channel::{self, Lane, MAX_PAYLOAD, Message, Stream};
use roost_wire::guest::{Attached, BootTimes, Event, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

/// The padding, and then the hello that the guest must echo.
const GREETING: (usize, usize) = (MAX_PAYLOAD + 10, 26);

libfuzzer_sys::fuzz_target!(|pieces: Vec<(u8, u8, u8, &[u8])>| {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime starts");
    let (near, far) = tokio::io::duplex(1 << 20);
    let _ = runtime.block_on(async { tokio::join!(host(near), guest(far, &pieces)) });
});

/// Each piece is raw bytes, or a well-formed frame around them, sent any number of times.
async fn guest(mut link: DuplexStream, pieces: &[(u8, u8, u8, &[u8])]) -> Result<()> {
    let mut greeting = vec![0; GREETING.0 + GREETING.1];
    link.read_exact(&mut greeting).await?;
    link.write_all(&greeting[GREETING.0..]).await?;
    for &(kind, stream, repeats, payload) in pieces {
        let header =
            [&[kind % 16][..], &u32::from(stream % 5).to_le_bytes(), &(payload.len() as u32).to_le_bytes()];
        let bytes = if kind < 240 { [&header.concat(), payload, &[0xA5]].concat() } else { payload.to_vec() };
        link.write_all(&bytes.repeat(1 + usize::from(repeats.saturating_sub(240)).pow(3))).await?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

async fn host(link: DuplexStream) -> Result<()> {
    let (reader, writer) = tokio::io::split(link);
    let channel = channel::connect(reader, writer).await?;
    let (process, upload, _stalled) = (channel.open()?, channel.open()?, channel.open()?);
    let call = channel.call::<BootTimes>(&Request::Quiesce);
    let flood = upload.tx.send(Message::Data(Lane::Main, vec![0; 600 << 10].into()));
    let _ = tokio::join!(call, follow(process), flood, channel.ended());
    Ok(())
}

async fn follow(mut process: Stream) -> Result<()> {
    let _ = process.rx.reply::<Attached>().await;
    while let Some(message) = process.rx.next().await? {
        if let Message::Control(json) = message {
            let _ = serde_json::from_slice::<Event>(&json);
        }
    }
    Ok(())
}
