//! A connection carried over a stream. Either end closing closes both directions.

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::channel::{Lane, MAX_PAYLOAD, Message, Stream};

/// Returns once one side has ended, and all that it sent has been passed on.
pub async fn carry(Stream { tx, mut rx }: Stream, connection: impl AsyncRead + AsyncWrite) {
    let (mut reader, mut writer) = tokio::io::split(connection);
    // A side that takes no more may have answered already, so a failed write ends nothing.
    let outward = async {
        let mut buffer = BytesMut::with_capacity(MAX_PAYLOAD);
        while let Ok(1..) = reader.read_buf(&mut buffer).await {
            let _ = tx.send(Message::Data(Lane::Main, buffer.split().freeze())).await;
            buffer.reserve(MAX_PAYLOAD / 2);
        }
    };
    let inward = async {
        while let Ok(Some(Message::Data(_, bytes))) = rx.next().await {
            let _ = writer.write_all(&bytes).await;
        }
    };
    tokio::select! { () = outward => {}, () = inward => {} }
}
