//! A jail's network: one link, from the guest to the gateway's listeners, and no way onward.

use std::ffi::CStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

use roost_api::network::{PRIVATE_V4, SYNTHETIC};
use roost_sys::namespace::{UnshareFlags, unshare};
use roost_wire::guest::{GATEWAY_ADDRESS, GUEST_ADDRESS};
use roost_wire::{Context, Result};
use rtnetlink::packet_route::link::{InfoData, InfoVeth};
use rtnetlink::packet_route::route::{RouteScope, RouteType};
use rtnetlink::{Handle, LinkUnspec, LinkVeth, RouteMessageBuilder};

use super::apart;

/// The gateway's side of the link.
pub const INTERFACE: &str = "tap0";
const C_INTERFACE: &CStr = c"tap0";
/// Snapshots remember hardware addresses, so they are the same everywhere.
pub const GUEST_MAC: &str = "06:00:c0:00:02:02";
const GUEST_MAC_BYTES: [u8; 6] = [6, 0, 192, 0, 2, 2];
const GATEWAY_MAC_BYTES: [u8; 6] = [6, 0, 192, 0, 2, 1];

const LOOPBACK: u32 = 1;
const BACKLOG: i32 = 4096;

/// Makes the link as a tap that `owner` can open, in the calling thread's namespace.
pub fn tap(owner: u32) -> Result<()> {
    close_off()?;
    roost_sys::net::create_tap(C_INTERFACE, owner).context("cannot make a tap device")?;
    netlink(async |handle| {
        let link = LinkUnspec::new_with_name(INTERFACE).address(GATEWAY_MAC_BYTES.into());
        Ok(handle.link().change(link.build()).execute().await?)
    })?;
    Ok(roost_sys::net::configure(C_INTERFACE, GATEWAY_ADDRESS, None)?)
}

/// Makes the link as a veth, and returns the new namespace that holds the guest's end.
pub fn veth() -> Result<File> {
    let near = File::open("/proc/thread-self/ns/net")?;
    close_off()?;
    let far = apart(|| {
        unshare(UnshareFlags::NEWNET)?;
        close_off()?;
        netlink(async |handle| {
            let peer = LinkUnspec::new_with_name(INTERFACE)
                .address(GATEWAY_MAC_BYTES.into())
                .setns_by_fd(near.as_raw_fd());
            let peer = InfoData::Veth(InfoVeth::Peer(peer.build()));
            let link = LinkVeth::new("eth0", INTERFACE).address(GUEST_MAC_BYTES.into()).set_info_data(peer);
            Ok(handle.link().add(link.build()).execute().await?)
        })?;
        roost_sys::net::bring_up(c"lo")?;
        roost_sys::net::configure(c"eth0", GUEST_ADDRESS, Some(GATEWAY_ADDRESS))?;
        Ok(File::open("/proc/thread-self/ns/net")?)
    });
    let far = far.context("cannot make a veth pair")?;
    roost_sys::net::configure(C_INTERFACE, GATEWAY_ADDRESS, None)?;
    Ok(far)
}

/// Opens the gateway's descriptors in the calling thread's namespace, in the order of
/// [`roost_api::gateway::Handover`].
///
/// Every address is the namespace's own, and TCP to any port comes to the one listener. Private
/// addresses are left out, so the kernel refuses them before the gateway reads a byte.
pub fn listen() -> Result<Vec<OwnedFd>> {
    roost_sys::net::bring_up(c"lo")?;
    netlink(async |handle| {
        let everywhere =
            RouteMessageBuilder::<Ipv4Addr>::new().kind(RouteType::Local).scope(RouteScope::Host);
        Ok(handle.route().add(everywhere.output_interface(LOOPBACK).build()).replace().execute().await?)
    })?;
    let (tcp, dns) = (TcpListener::bind((GATEWAY_ADDRESS, 443))?, (GATEWAY_ADDRESS, 53));
    rustix::net::listen(&tcp, BACKLOG)?;
    let private = PRIVATE_V4.iter().filter(|range| **range != SYNTHETIC);
    let steering = roost_sys::steer::steer(&tcp, private.map(|range| (range.network(), range.netmask())))
        .context("cannot attach a BPF socket lookup")
        .hint("roost needs a kernel with CONFIG_BPF_SYSCALL")?;
    Ok(vec![tcp.into(), TcpListener::bind(dns)?.into(), UdpSocket::bind(dns)?.into(), steering])
}

/// A new namespace copies some settings from the host's.
fn close_off() -> Result<()> {
    fs::write("/proc/sys/net/ipv4/ip_forward", "0")?;
    // Every address is local here, and none should seem to answer a ping.
    fs::write("/proc/sys/net/ipv4/icmp_echo_ignore_all", "1")?;
    // A kernel without IPv6 has no such file.
    let _ = fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    Ok(())
}

fn netlink(request: impl AsyncFnOnce(Handle) -> Result<()>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (connection, handle, _) = rtnetlink::new_connection()?;
        tokio::spawn(connection);
        request(handle).await
    })
}
