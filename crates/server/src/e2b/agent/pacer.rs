//! Keeps a parser's buffer small. The multipart parser takes all that is ready whenever it is polled,
//! whatever it already holds.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

const MAX_UNPARSED: usize = 4 << 20;

#[derive(Default)]
pub struct Pacer {
    is_wanted: AtomicBool,
    unparsed: AtomicUsize,
}

impl Pacer {
    /// The parser's input, which gives a chunk only when [`Self::pull`] has found it short of one.
    pub fn feed(
        &self,
        mut body: impl Stream<Item = io::Result<Bytes>> + Unpin,
    ) -> impl Stream<Item = io::Result<Bytes>> {
        futures_util::stream::poll_fn(move |context| {
            if !self.is_wanted.load(Relaxed) {
                return Poll::Pending;
            }
            let next = std::task::ready!(body.poll_next_unpin(context));
            self.is_wanted.store(false, Relaxed);
            Poll::Ready(next.map(|chunk| match chunk {
                Ok(chunk) if self.unparsed.fetch_add(chunk.len(), Relaxed) > MAX_UNPARSED => {
                    Err(io::Error::other("a part's head is over 4 MiB long"))
                }
                chunk => chunk,
            }))
        })
    }

    pub async fn pull<T>(&self, parsing: impl Future<Output = T>) -> T {
        let mut parsing = std::pin::pin!(parsing);
        self.is_wanted.store(false, Relaxed);
        self.unparsed.store(0, Relaxed);
        std::future::poll_fn(|context| {
            loop {
                let polled = parsing.as_mut().poll(context);
                if polled.is_ready() || self.is_wanted.swap(true, Relaxed) {
                    return polled;
                }
            }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_parser_stays_a_chunk_ahead_and_an_endless_head_is_refused() {
        let part = "--b\r\ncontent-disposition: form-data; name=a\r\n\r\ntext\r\n";
        let (pacer, given) = (Pacer::default(), AtomicUsize::new(0));
        let chunk = || if given.fetch_add(1, Relaxed) < 3 { part.repeat(100) } else { "-".repeat(1 << 16) };
        let mut parts =
            multer::Multipart::new(pacer.feed(futures_util::stream::repeat_with(|| Ok(chunk().into()))), "b");
        for _ in 0..150 {
            assert!(pacer.pull(parts.next_field()).await.unwrap().is_some());
        }
        assert_eq!(given.load(Relaxed), 2);
        while pacer.pull(parts.next_field()).await.is_ok() {}
        assert!(given.load(Relaxed) < 100);
    }
}
