//! Starting a program as another user, in other namespaces, without copying the address space.
//!
//! `std::process::Command` falls back to `fork` as soon as a user is set, and on gVisor a `fork`
//! costs as much as the `exec` after it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, FdFlags};
use rustix::process::{Gid, Pid, Uid, WaitOptions};
use rustix::thread::CapabilitySet;

use crate::check;

pub struct Program<'a> {
    /// Where the program may be, in the order to try.
    pub paths: &'a [CString],
    pub argv: &'a [CString],
    pub env: &'a [CString],
    pub cwd: &'a CStr,
    /// None of them may be a descriptor of the caller's that an earlier one replaces.
    pub stdio: [BorrowedFd<'a>; 3],
    /// Stay open in the program, under the same numbers.
    pub inherits: &'a [OwnedFd],
    /// Whether stdin becomes the controlling terminal of the program's new session.
    pub terminal: bool,
    pub uid: Uid,
    pub gid: Gid,
    pub groups: &'a [Gid],
    /// The `cgroup.procs` of a cgroup to join.
    pub cgroup: Option<BorrowedFd<'a>>,
    pub namespaces: &'a [BorrowedFd<'a>],
    /// Whether the program becomes the first process of a new PID namespace.
    pub starts_pid_namespace: bool,
    /// Capabilities that the program and its descendants can never gain.
    pub withheld: CapabilitySet,
    /// Whether the setuid bit means nothing to the program and its descendants.
    pub gains_nothing: bool,
}

impl<'a> Program<'a> {
    /// With all of the caller's rights, and no environment. The first of `argv` is its path.
    pub fn as_root(argv: &'a [CString], stdio: [BorrowedFd<'a>; 3]) -> Self {
        Self {
            paths: &argv[..1],
            argv,
            env: &[],
            cwd: c"/",
            stdio,
            inherits: &[],
            terminal: false,
            uid: Uid::ROOT,
            gid: Gid::ROOT,
            groups: &[],
            cgroup: None,
            namespaces: &[],
            starts_pid_namespace: false,
            withheld: CapabilitySet::empty(),
            gains_nothing: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Prepare,
    EnterDirectory,
    Execute,
}

struct Handover<'a> {
    program: &'a Program<'a>,
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    failure: Option<(Step, Errno)>,
}

/// Returns once the program is running. The caller must reap it.
pub fn spawn(program: &Program) -> Result<Pid, (Step, io::Error)> {
    let pointers =
        |strings: &[CString]| strings.iter().map(|s| s.as_ptr()).chain([std::ptr::null()]).collect();
    let (argv, env) = (pointers(program.argv), pointers(program.env));
    let mut handover = Handover { program, argv, env, failure: None };
    let mut stack = Vec::<u128>::with_capacity(4096);
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let namespace = if program.starts_pid_namespace { libc::CLONE_NEWPID } else { 0 };
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD | namespace;
    // SAFETY: this thread is suspended until the child has executed or exited, so the child has
    // `handover` and the stack to itself. It neither allocates nor takes a lock.
    let pid = check(unsafe { libc::clone(enter, top, flags, (&raw mut handover).cast()) });
    let pid = pid.and_then(|pid| Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData.into()));
    let pid = pid.map_err(|error| (Step::Prepare, error))?;
    let Some((step, errno)) = handover.failure else {
        return Ok(pid);
    };
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()));
    Err((step, errno.into()))
}

extern "C" fn enter(handover: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Handover`, and does not run while this does.
    let handover = unsafe { &mut *handover.cast::<Handover>() };
    let program = handover.program;
    handover.failure = Some(if let Err(errno) = prepare(program) {
        (Step::Prepare, errno)
    } else if let Err(errno) = rustix::process::chdir(program.cwd) {
        (Step::EnterDirectory, errno)
    } else {
        (Step::Execute, execute(handover))
    });
    127
}

fn prepare(program: &Program) -> Result<(), Errno> {
    if let Some(cgroup) = program.cgroup {
        rustix::io::write(cgroup, b"0")?;
    }
    for namespace in program.namespaces {
        rustix::thread::move_into_link_name_space(*namespace, None)?;
    }
    rustix::process::setsid()?;
    rustix::stdio::dup2_stdin(program.stdio[0])?;
    rustix::stdio::dup2_stdout(program.stdio[1])?;
    if program.stdio[2].as_raw_fd() != 2 {
        rustix::stdio::dup2_stderr(program.stdio[2])?;
    }
    for fd in program.inherits {
        rustix::io::fcntl_setfd(fd, FdFlags::empty())?;
    }
    if program.terminal {
        rustix::process::ioctl_tiocsctty(program.stdio[0])?;
    }
    for capability in program.withheld {
        rustix::thread::remove_capability_from_bounding_set(capability)?;
    }
    if program.gains_nothing {
        rustix::thread::set_no_new_privs(true)?;
    }
    rustix::thread::set_thread_groups(program.groups)?;
    rustix::thread::set_thread_res_gid(program.gid, program.gid, program.gid)?;
    rustix::thread::set_thread_res_uid(program.uid, program.uid, program.uid)?;
    // SAFETY: the child has its own table of handlers. Rust ignores SIGPIPE, and exec would keep that.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    Ok(())
}

/// Returns only if no path could be executed, with the most telling reason.
fn execute(handover: &Handover) -> Errno {
    let mut reason = Errno::NOENT;
    for path in handover.program.paths {
        // SAFETY: the path is a C string, and both lists are of C strings and end in null.
        unsafe { libc::execve(path.as_ptr(), handover.argv.as_ptr(), handover.env.as_ptr()) };
        match Errno::from_io_error(&io::Error::last_os_error()) {
            Some(Errno::NOENT | Errno::NOTDIR) | None => {}
            Some(other) => reason = other,
        }
    }
    reason
}
