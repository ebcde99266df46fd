//! A filter that makes chosen forms of system calls fail.

use std::io;

pub use libc::{
    ENOSYS, EPERM, SYS_close_range, SYS_kill, SYS_prlimit64, SYS_rt_sigqueueinfo, SYS_tgkill, SYS_tkill,
};

use crate::check;

/// Fails `call` with `errno` when the low 32 bits of its argument at `argument` equal `equals`.
pub struct Refusal {
    pub call: i64,
    pub argument: u32,
    pub equals: u32,
    pub errno: i32,
}

/// Applies to the calling thread and to all that it starts. Needs `CAP_SYS_ADMIN`.
pub fn refuse(refusals: &[Refusal]) -> io::Result<()> {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0);
    let unless = |value, skip| step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, skip);
    let answer = |verdict| step(libc::BPF_RET | libc::BPF_K, verdict, 0);
    let mut filter = Vec::new();
    for refusal in refusals {
        filter.extend([
            load(0),
            unless(refusal.call as u32, 3),
            load(16 + 8 * refusal.argument),
            unless(refusal.equals, 1),
            answer(libc::SECCOMP_RET_ERRNO | refusal.errno as u32),
        ]);
    }
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program points at `len` instructions, which the kernel copies.
    check(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) }).map(drop)
}
