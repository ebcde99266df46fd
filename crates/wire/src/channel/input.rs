//! The bytes that have been read, and the buffers that they are read into.

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::frame::MAX_PAYLOAD;
use super::hung_up;
use super::session::BATCH;
use crate::Result;

const CAPACITY: usize = BATCH + MAX_PAYLOAD;
/// Enough for a window that waits here and another that is being passed on.
const MAX_LENT: usize = 4;
/// A read this short means that no transfer is under way.
const SHORT_READ: usize = 1024;

pub struct Input<R> {
    reader: R,
    pub buffer: BytesMut,
    /// Full buffers that payloads pointed into. A new one would cost a fault for each of its pages.
    lent: Vec<BytesMut>,
}

impl<R: AsyncRead + Unpin> Input<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: BytesMut::new(), lent: Vec::new() }
    }

    pub async fn fill(&mut self) -> Result<()> {
        if !self.buffer.try_reclaim(MAX_PAYLOAD) {
            self.change_buffers();
        }
        match self.reader.read_buf(&mut self.buffer).await? {
            0 => return Err(hung_up()),
            1..SHORT_READ => self.lent.clear(),
            _ => {}
        }
        Ok(())
    }

    pub async fn skip_past(&mut self, marker: &[u8]) -> Result<()> {
        loop {
            if let Some(at) = memchr::memmem::find(&self.buffer, marker) {
                self.buffer.advance(at + marker.len());
                return Ok(());
            }
            self.buffer.advance(self.buffer.len().saturating_sub(marker.len()));
            self.fill().await?;
        }
    }

    fn change_buffers(&mut self) {
        let returned = self.lent.iter_mut().position(|buffer| buffer.try_reclaim(CAPACITY));
        let mut next = returned.map_or_else(|| BytesMut::with_capacity(CAPACITY), |at| self.lent.remove(at));
        next.extend_from_slice(&self.buffer);
        self.buffer.clear();
        self.lent.insert(0, std::mem::replace(&mut self.buffer, next));
        self.lent.truncate(MAX_LENT);
    }
}
