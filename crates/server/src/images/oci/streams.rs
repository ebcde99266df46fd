//! Checking and decompressing bytes as they pass.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::{GzipDecoder, ZstdDecoder};
use async_stream::try_stream;
use aws_lc_rs::digest::{self, SHA256};
use futures_util::{StreamExt, TryStreamExt};
use roost_api::computer::{GIB, Size};
use roost_wire::{Error, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

use roost_outside::Chunks;

/// Of one layer or archive, decompressed.
const MAX_SIZE: u64 = 64 * GIB;

pub fn verified(mut chunks: Chunks, expected: String) -> Chunks {
    Box::pin(try_stream! {
        let (mut digest, mut size) = (digest::Context::new(&SHA256), 0);
        while let Some(chunk) = chunks.try_next().await? {
            digest.update(&chunk);
            size = within_limit(size, &chunk)?;
            yield chunk;
        }
        if format!("sha256:{}", hex::encode(digest.finish())) != expected {
            Err(Error::invalid(format!("what came is not {expected}")))?;
        }
    })
}

fn within_limit(so_far: u64, chunk: &[u8]) -> Result<u64> {
    let size = Some(so_far + chunk.len() as u64).filter(|size| *size <= MAX_SIZE);
    size.ok_or_else(|| Error::invalid(format_args!("it holds over {}", Size(MAX_SIZE))))
}

/// Goes by the first bytes, since what is said of a blob's type is often wrong.
pub fn decompressed(chunks: Chunks) -> Chunks {
    Box::pin(try_stream! {
        let (mut rest, mut magic) = (StreamReader::new(chunks.map_err(|error| io::Error::other(error.message))), Vec::new());
        (&mut rest).take(4).read_to_end(&mut magic).await?;
        let whole = io::Cursor::new(magic.clone()).chain(rest);
        let plain: Pin<Box<dyn AsyncRead + Send>> = match magic[..] {
            [0x1f, 0x8b, ..] => {
                let mut decoder = GzipDecoder::new(whole);
                decoder.multiple_members(true);
                Box::pin(decoder)
            }
            [0x28, 0xb5, 0x2f, 0xfd] => {
                let mut decoder = ZstdDecoder::new(whole);
                decoder.multiple_members(true);
                Box::pin(decoder)
            }
            _ => Box::pin(whole),
        };
        let (mut plain, mut size) = (ReaderStream::with_capacity(plain, 128 << 10), 0);
        while let Some(chunk) = plain.next().await {
            let chunk = chunk?;
            size = within_limit(size, &chunk)?;
            yield chunk;
        }
    })
}
