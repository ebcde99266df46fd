//! Frames: `kind:u8 stream:u32 length:u32 payload 0xA5`, little-endian.
//!
//! A pipe or serial port has no connections, so a host that was killed may leave half a frame
//! in it. The next host first sends [`PADDING`] zeros. They complete that frame with a zero in
//! place of its last byte, which voids it, and the reader skips the rest.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Error, Result};

pub const MAX_PAYLOAD: usize = 64 << 10;
pub const PADDING: usize = HEADER + MAX_PAYLOAD + 1;
const HEADER: usize = 9;
const END: u8 = 0xA5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Starts a session. The payload is a nonce, which the other side echoes.
    Hello = 1,
    Open,
    Close,
    /// Lets the other side send as many more bytes as the payload's `u32` says.
    Credit,
    /// A control message that continues in the next frame.
    ControlPart,
    Control,
    Data,
    Stderr,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: Kind,
    pub stream: u32,
    pub payload: Bytes,
}

impl Frame {
    pub fn encode(&self, into: &mut BytesMut) {
        into.put_u8(self.kind as u8);
        into.put_u32_le(self.stream);
        into.put_u32_le(self.payload.len() as u32);
        into.put_slice(&self.payload);
        into.put_u8(END);
    }

    /// Takes the next frame, if it has all arrived. After an error, decoding can go on.
    pub fn decode(from: &mut BytesMut) -> Result<Option<Self>> {
        use Kind::*;
        let Some(mut header) = from.get(..HEADER) else { return Ok(None) };
        let (kind, stream, length) = (header.get_u8(), header.get_u32_le(), header.get_u32_le() as usize);
        let known = [Hello, Open, Close, Credit, ControlPart, Control, Data, Stderr];
        let Some(kind) = known.into_iter().find(|k| *k as u8 == kind).filter(|_| length <= MAX_PAYLOAD)
        else {
            from.advance(1 + from[1..].iter().take_while(|byte| **byte == 0).count());
            return Err(Error::invalid(format_args!("a frame has kind {kind} and length {length}")));
        };
        if from.len() <= HEADER + length {
            return Ok(None);
        }
        let frame = from.split_to(HEADER + length + 1).freeze();
        if frame.last() != Some(&END) {
            return Err(Error::invalid("a frame was cut short"));
        }
        let payload = frame.slice(HEADER..HEADER + length);
        // A small slice would keep the whole read buffer alive for as long as it is queued.
        let payload = if length < MAX_PAYLOAD / 4 { Bytes::copy_from_slice(&payload) } else { payload };
        Ok(Some(Self { kind, stream, payload }))
    }
}
