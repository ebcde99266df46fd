//! A socket that is read in large pieces while data pours in, and holds no buffer otherwise.
//!
//! rustls reads 4 KiB at a time, which would make system calls most of the cost of a download.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const PIECE: usize = 128 << 10;

pub struct Buffered {
    socket: TcpStream,
    unread: BytesMut,
    /// The last read filled all the room that it had.
    is_pouring: bool,
}

impl Buffered {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket, unread: BytesMut::new(), is_pouring: false }
    }
}

impl AsyncRead for Buffered {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, unread, is_pouring } = self.get_mut();
        if unread.is_empty() && !*is_pouring {
            *unread = BytesMut::new();
            ready!(Pin::new(socket).poll_read(context, into))?;
            *is_pouring = into.remaining() == 0;
            return Poll::Ready(Ok(()));
        }
        if unread.is_empty() {
            unread.reserve(PIECE);
            let read = tokio_util::io::poll_read_buf(Pin::new(socket), context, unread)?;
            if read.is_pending() {
                (*unread, *is_pouring) = (BytesMut::new(), false);
            }
            ready!(read);
        }
        let length = unread.len().min(into.remaining());
        into.put_slice(&unread[..length]);
        unread.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Buffered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            // The kernel has a shorter way for one.
            [only] => self.poll_write(context, only),
            _ => Pin::new(&mut self.socket).poll_write_vectored(context, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
