//! Steering a network namespace's TCP connections, on every port, to one listener.
//!
//! This is the kernel's socket lookup hook. It needs no firewall and no connection tracking, and the
//! accepted socket's own address is the one that its client asked for.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use crate::check;

const MAP_CREATE: i32 = 0;
const MAP_UPDATE: i32 = 2;
const PROGRAM_LOAD: i32 = 5;
const LINK_CREATE: i32 = 28;
const SOCKET_MAP: u32 = 15;
const LOOKUP_PROGRAM: u32 = 30;
const LOOKUP_HOOK: u32 = 36;

/// An address, and its mask.
pub type Range = (Ipv4Addr, Ipv4Addr);

/// Steers all connections in the calling thread's namespace, but for those to `spared` addresses,
/// for as long as the result stays open.
pub fn steer(listener: impl AsFd, spared: impl Iterator<Item = Range>) -> io::Result<OwnedFd> {
    let (key, value) = (0_u32, listener.as_fd().as_raw_fd() as u64);
    let namespace = File::open("/proc/thread-self/ns/net")?;
    let number = |fd: &dyn AsRawFd| fd.as_raw_fd() as u32;
    // SAFETY: each list of words is the start of its command's `bpf_attr`. The key, the value, the
    // code and the licence outlive the calls that point to them. All but the update return a new
    // descriptor.
    unsafe {
        let map = OwnedFd::from_raw_fd(bpf(MAP_CREATE, &[&[SOCKET_MAP, 4, 8, 1]])?);
        bpf(MAP_UPDATE, &[&[number(&map), 0], &pointer(&raw const key), &pointer(&raw const value)])?;
        let (code, licence) = (program(map.as_raw_fd(), spared), c"Apache-2.0");
        let (kind, code, licence) =
            ([LOOKUP_PROGRAM, code.len() as u32], pointer(code.as_ptr()), pointer(licence.as_ptr()));
        let program =
            OwnedFd::from_raw_fd(bpf(PROGRAM_LOAD, &[&kind, &code, &licence, &[0; 11], &[LOOKUP_HOOK]])?);
        Ok(OwnedFd::from_raw_fd(bpf(LINK_CREATE, &[&[number(&program), number(&namespace), LOOKUP_HOOK]])?))
    }
}

/// As two words, the low one first, which suits x86-64 and Arm.
fn pointer<T>(to: *const T) -> [u32; 2] {
    let address = to.expose_provenance() as u64;
    [address as u32, (address >> 32) as u32]
}

/// # Safety
/// The words must be what `command` expects.
unsafe fn bpf(command: i32, attributes: &[&[u32]]) -> io::Result<i32> {
    let words = attributes.concat();
    // SAFETY: the length is that of the words, and the caller vouches for them.
    check(unsafe { libc::syscall(libc::SYS_bpf, command, words.as_ptr(), size_of_val(&*words)) })
        .map(|fd| fd as i32)
}

#[repr(C)]
struct Instruction {
    operation: u8,
    registers: u8,
    offset: i16,
    immediate: i32,
}

fn program(map: i32, spared: impl Iterator<Item = Range>) -> Vec<Instruction> {
    const LOAD_WORD: u8 = 0x61;
    const STORE_WORD: u8 = 0x62;
    const LOAD_WIDE: u8 = 0x18;
    const SET: u8 = 0xb7;
    const COPY: u8 = 0xbf;
    const ADD: u8 = 0x07;
    const AND_WORD: u8 = 0x54;
    const IF_EQUAL: u8 = 0x15;
    const IF_WORD_EQUAL: u8 = 0x16;
    const IF_WORD_DIFFERS: u8 = 0x56;
    const CALL: u8 = 0x85;
    const EXIT: u8 = 0x95;
    /// Offsets in `bpf_sk_lookup`.
    const PROTOCOL: i16 = 12;
    const DESTINATION: i16 = 40;
    const MAP_LOOKUP: i32 = 1;
    const SOCKET_RELEASE: i32 = 86;
    const SOCKET_ASSIGN: i32 = 124;

    let step = |operation, to: u8, from: u8, offset, immediate| Instruction {
        operation,
        registers: from << 4 | to,
        offset,
        immediate,
    };
    let word = |address: Ipv4Addr| i32::from_ne_bytes(address.octets());
    let mut code = vec![
        step(COPY, 6, 1, 0, 0),
        step(LOAD_WORD, 2, 6, PROTOCOL, 0),
        step(IF_WORD_DIFFERS, 2, 0, 0, libc::IPPROTO_TCP),
    ];
    for (address, mask) in spared {
        code.extend([
            step(LOAD_WORD, 2, 6, DESTINATION, 0),
            step(AND_WORD, 2, 0, 0, word(mask)),
            step(IF_WORD_EQUAL, 2, 0, 0, word(address)),
        ]);
    }
    // r7 = map[0]
    code.extend([step(STORE_WORD, 10, 0, -4, 0), step(COPY, 2, 10, 0, 0), step(ADD, 2, 0, 0, -4)]);
    code.extend([step(LOAD_WIDE, 1, 1, 0, map), step(0, 0, 0, 0, 0), step(CALL, 0, 0, 0, MAP_LOOKUP)]);
    code.extend([step(IF_EQUAL, 0, 0, 0, 0), step(COPY, 7, 0, 0, 0)]);
    // assign(context, r7, 0); release(r7)
    code.extend([
        step(COPY, 1, 6, 0, 0),
        step(COPY, 2, 7, 0, 0),
        step(SET, 3, 0, 0, 0),
        step(CALL, 0, 0, 0, SOCKET_ASSIGN),
    ]);
    code.extend([step(COPY, 1, 7, 0, 0), step(CALL, 0, 0, 0, SOCKET_RELEASE)]);
    // Every branch leads to the end, where a connection without a socket gets the usual lookup.
    for (left, instruction) in code.iter_mut().rev().enumerate() {
        if [IF_EQUAL, IF_WORD_EQUAL, IF_WORD_DIFFERS].contains(&instruction.operation) {
            instruction.offset = left as i16;
        }
    }
    code.extend([step(SET, 0, 0, 0, 1), step(EXIT, 0, 0, 0, 0)]);
    code
}
