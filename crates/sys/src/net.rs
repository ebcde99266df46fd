//! Tap devices, the guest's one interface, and its vsock listener.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType};

use crate::{check, ioctl};

fn request_for(interface: &CStr) -> libc::ifreq {
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.to_bytes()) {
        *to = *from as _;
    }
    request
}

fn socket_address(address: Ipv4Addr) -> libc::sockaddr {
    let mut sa_data = [0; 14];
    sa_data[2..6].copy_from_slice(&address.octets().map(|octet| octet as _));
    libc::sockaddr { sa_family: libc::AF_INET as _, sa_data }
}

fn control_socket() -> io::Result<OwnedFd> {
    Ok(rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?)
}

/// Makes a tap that `owner` may open. It lasts as long as the calling thread's network namespace.
pub fn create_tap(name: &CStr, owner: u32) -> io::Result<()> {
    let tun = File::options().read(true).write(true).open("/dev/net/tun")?;
    let mut request = request_for(name);
    request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_VNET_HDR) as _;
    // SAFETY: the first request takes an `ifreq` and the others an integer.
    unsafe {
        ioctl(&tun, libc::TUNSETIFF, &raw mut request as usize)?;
        ioctl(&tun, libc::TUNSETOWNER, owner as usize)?;
        ioctl(&tun, libc::TUNSETPERSIST, 1)?;
    }
    Ok(())
}

pub fn bring_up(interface: &CStr) -> io::Result<()> {
    let mut request = request_for(interface);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the request takes an `ifreq` with flags.
    unsafe { ioctl(control_socket()?, libc::SIOCSIFFLAGS, &raw const request as usize) }.map(drop)
}

/// Gives `interface` an address in a /24, brings it up, and routes everything through any `gateway`.
pub fn configure(interface: &CStr, address: Ipv4Addr, gateway: Option<Ipv4Addr>) -> io::Result<()> {
    let socket = control_socket()?;
    let mask = Ipv4Addr::new(255, 255, 255, 0);
    for (setting, value) in [(libc::SIOCSIFADDR, address), (libc::SIOCSIFNETMASK, mask)] {
        let mut request = request_for(interface);
        request.ifr_ifru.ifru_addr = socket_address(value);
        // SAFETY: both requests take an `ifreq` with an address.
        unsafe { ioctl(&socket, setting, &raw const request as usize) }?;
    }
    bring_up(interface)?;
    let Some(gateway) = gateway else { return Ok(()) };
    // SAFETY: all zeros is a valid `rtentry`; its device pointer may be null.
    let mut route: libc::rtentry = unsafe { std::mem::zeroed() };
    route.rt_dst = socket_address(Ipv4Addr::UNSPECIFIED);
    route.rt_genmask = socket_address(Ipv4Addr::UNSPECIFIED);
    route.rt_gateway = socket_address(gateway);
    route.rt_flags = libc::RTF_UP | libc::RTF_GATEWAY;
    // SAFETY: the request takes an `rtentry`.
    unsafe { ioctl(&socket, libc::SIOCADDRT, &raw const route as usize) }.map(drop)
}

/// Listens, without blocking, on a vsock port. Only the guest program calls this.
pub fn listen_vsock(port: u32) -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::VSOCK, SocketType::STREAM, flags, None)?;
    let address = libc::sockaddr_vm {
        svm_family: libc::AF_VSOCK as _,
        svm_reserved1: 0,
        svm_port: port,
        svm_cid: libc::VMADDR_CID_ANY,
        svm_zero: [0; 4],
    };
    // SAFETY: the length is that of the address passed.
    check(unsafe {
        libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _)
    })?;
    rustix::net::listen(&socket, 8)?;
    Ok(socket)
}

/// Accepts the next vsock connection that comes from the host, dropping any other.
pub fn accept_host(listener: impl AsFd) -> io::Result<OwnedFd> {
    let (listener, flags) = (listener.as_fd().as_raw_fd(), libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    loop {
        // SAFETY: all zeros is a valid address, the length is its size, and the new descriptor is ours.
        let (connection, peer) = unsafe {
            let mut peer: libc::sockaddr_vm = std::mem::zeroed();
            let mut length = size_of_val(&peer) as libc::socklen_t;
            let fd = check(libc::accept4(listener, (&raw mut peer).cast(), &mut length, flags))?;
            (OwnedFd::from_raw_fd(fd), peer)
        };
        if peer.svm_cid == libc::VMADDR_CID_HOST {
            return Ok(connection);
        }
    }
}
