//! Hosts without a route, on an internet of the test's own from which no packet can leave.

use std::fs::{self, File};
use std::net::{IpAddr, TcpListener, UdpSocket};
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use roost_db::testing::Cluster;
use roost_sys::namespace::{UnshareFlags, unshare};
use rustix::mount::MountPropagationFlags;
use serde_json::json;

use super::{SECRET, describe_request};
use crate::support::{Ran, Roost, eventually, site};

/// The host's own public address, and that of the only other machine.
const OWN: &str = "172.32.0.1";
const FAR: &str = "172.32.0.2";
const NAMES: [(&str, &str); 8] = [
    ("web.test", FAR),
    ("pinned.test", FAR),
    ("own.test", OWN),
    ("loopback.test", "127.0.0.1"),
    ("mapped.test", "::ffff:127.0.0.1"),
    ("six.test", "::1"),
    ("lan.test", "10.0.0.2"),
    ("metadata.test", "169.254.169.254"),
];

fn run(script: &str) {
    Ran::of(Command::new("sh").args(["-ec", script]).stderr(Stdio::piped()).spawn().unwrap()).ok();
}

/// Moves this thread, and so the server that it starts, into a new network with a resolver of its own.
/// Returns the names that the resolver is asked for.
fn enter_network(roost: &mut Roost) -> Arc<Mutex<Vec<String>>> {
    roost.configure("pool = 0\nhttps = { domain = 'roost.test', proxy = true }");
    roost.seed();
    unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS | UnshareFlags::FS).unwrap();
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).unwrap();
    fs::write(roost.path("resolv.conf"), "nameserver 127.0.0.1\n").unwrap();
    rustix::mount::mount_bind(roost.path("resolv.conf"), "/etc/resolv.conf").unwrap();
    run("ip link set lo up");
    // The other tests' PostgreSQL is out of reach from here. This one ends with the process.
    let start = |_| Box::leak(Box::new(Cluster::start().unwrap())).database().unwrap();
    roost.database = roost.database.take().map(start);
    let (resolver, asked) = (UdpSocket::bind("127.0.0.1:53").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let log = Arc::clone(&asked);
    std::thread::spawn(move || {
        let mut packet = [0; 512];
        while let Ok((_, asker)) = resolver.recv_from(&mut packet) {
            let end = 12 + packet[12..].iter().position(|byte| *byte == 0).unwrap();
            let name: String =
                packet[13..end].iter().map(|byte| if *byte < b'-' { '.' } else { *byte as char }).collect();
            let address =
                NAMES.iter().find(|(known, _)| *known == name).map(|(_, address)| address.parse().unwrap());
            let mut reply =
                [&packet[..2], &[0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0], &packet[12..end + 5]].concat();
            let record = match (address, packet[end + 2]) {
                (Some(IpAddr::V4(address)), 1) => Some(address.octets().to_vec()),
                (Some(IpAddr::V6(address)), 28) => Some(address.octets().to_vec()),
                _ => None,
            };
            if let Some(octets) = record {
                reply[7] = 1;
                reply.extend(
                    [&[0xc0, 12, 0, packet[end + 2], 0, 1, 0, 0, 0, 0, 0, octets.len() as u8], &octets[..]]
                        .concat(),
                );
            }
            log.lock().push(name);
            resolver.send_to(&reply, asker).unwrap();
        }
    });
    asked
}

/// Makes the far machine, which has the private addresses too, and serves on it. Returns its certificate.
fn serve_far_away() -> String {
    let near = File::open("/proc/thread-self/ns/net").unwrap();
    let near = format!("/proc/{}/fd/{}", std::process::id(), std::os::fd::AsRawFd::as_raw_fd(&near));
    let far = || {
        unshare(UnshareFlags::NEWNET).unwrap();
        run(&format!("ip link add far type veth peer name near netns {near}; ip link set far up"));
        run(&format!(
            "for address in {FAR}/24 10.0.0.2 169.254.169.254; do ip address add $address dev far; done"
        ));
        let listen = |port| TcpListener::bind(("0.0.0.0", port)).unwrap();
        site::serve_on(listen(80), describe_request());
        site::greet_and_echo_on(listen(22));
        site::serve_tls_on(
            listen(443),
            &[&NAMES.map(|(name, _)| name)[..], &[FAR]].concat(),
            &["h2", "http/1.1"],
            describe_request(),
        )
    };
    let certificate = std::thread::scope(|scope| scope.spawn(far).join().unwrap());
    run(&format!("ip address add {OWN}/24 dev near; ip link set near up; ip route add default via {FAR}"));
    certificate
}

/// The host trusts the far machine as it would a company's authority.
fn start(mut roost: Roost) -> Roost {
    fs::write(roost.path("far.pem"), serve_far_away()).unwrap();
    roost.env.push(("SSL_CERT_FILE", roost.path("far.pem").display().to_string()));
    roost.up();
    roost.ok("create a");
    roost
}

const LOOK_UP: &str = r#"import socket
question = b"\0\1\1\0\0\1\0\0\0\0\0\0\6stolen\4data\4test\0\0\1\0\1"
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.sendto(question, ("192.0.2.1", 53))
udp.sendto(question, ("172.32.0.2", 53))
tcp = socket.create_connection(("192.0.2.1", 53))
tcp.send(len(question).to_bytes(2) + question)
print(udp.recv(512)[3] & 15, tcp.recv(512)[5] & 15)"#;

#[test]
fn the_open_level_reaches_the_internet_and_nothing_private() {
    let mut roost = Roost::new("gvisor");
    let asked = enter_network(&mut roost);
    let roost = start(roost);
    assert_eq!(roost.feed("exec a -- python3", &[], LOOK_UP).ok(), "3 3");
    for url in
        ["https://stolen.data.test", "http://stolen.data.test", "https://web.test", "https://172.32.0.2"]
    {
        roost.assert_says(url, "is not allowed");
    }
    assert_eq!(*asked.lock(), [""; 0]);

    roost.ok("network a --level open");
    assert_eq!(roost.curl("-u a:b -d x https://web.test"), "HTTP/2.0 POST / Basic YTpi x");
    assert_eq!(roost.curl("https://172.32.0.2"), "HTTP/2.0 GET / none");
    roost.assert_says("http://web.test", "web.test:80 is not allowed");
    roost.ok("allow a *:*");
    assert_eq!(roost.curl("http://web.test"), "HTTP/1.1 GET / none");
    assert_eq!(
        roost.sh("a", "head -1 </dev/tcp/web.test/22; head -1 </dev/tcp/172.32.0.2/22"),
        "hello\nhello"
    );

    for host in NAMES[2..].iter().map(|(name, _)| *name).chain([OWN, "localhost"]) {
        roost.assert_says(&format!("--connect-to ::192.0.2.1: -k https://{host}"), "roost: ");
        roost.assert_says(&format!("--connect-to ::172.32.0.2: -H 'Host: {host}' http://web.test"), "alone");
    }
    for (name, _) in &NAMES[2..] {
        roost.assert_says(&format!("https://{name}"), "leads to a private or denied address");
    }
    let api = roost.owner("url").rsplit(':').next().unwrap().replace('/', "");
    let connects = [
        "10.0.0.2/22",
        "169.254.169.254/80",
        "0xa9fea9fe/80",
        "lan.test/22",
        &format!("loopback.test/{api}"),
        &format!("own.test/{api}"),
    ];
    for place in connects {
        roost.try_sh("a", &format!("exec 3<>/dev/tcp/{place}; cat <&3")).fails(&["Connection re"]);
    }
    roost.assert_says("https://roost.test", "a rule denies this");
    roost.ok("deny a 172.32.0.0/30");
    roost.assert_says("https://web.test", "private or denied address");

    // The server's own requests meet the same dialler.
    roost.ok("forget a 172.32.0.0/30");
    roost
        .feed("secret set login --host web.test --token-url https://0x0a.2/token --computer a", &[], SECRET)
        .ok();
    roost.assert_says("https://web.test", "10.0.0.2 leads to a private");

    roost.ok("cp far.pem a:far.pem");
    let pinned = "curl -sS --cacert far.pem --capath /none https://pinned.test";
    roost.try_sh("a", pinned).fails(&["certificate"]);
    roost.ok("allow a uninspected pinned.test");
    assert_eq!(roost.sh("a", pinned), "HTTP/2.0 GET / none");
    roost.logged(json!({ "kind": "connection", "host": "pinned.test", "decision": "allowed" }));

    // To an invited user, a routed name is what it is to everyone else.
    let private = site::serve(axum::Router::new().fallback("the owner's"));
    roost.ok(&format!("route set web.test {private}"));
    let member =
        roost.join(&roost.ok("invite add").replace("https://roost.test/", &roost.owner("url")), "member");
    for setting_up in ["create a", "allow a web.test"] {
        member.run(setting_up).ok();
    }
    let ways = ["exec a -- curl -s https://web.test", "tools web fetch https://web.test"];
    for (routes, expected) in [(false, "GET / none"), (true, "the owner's"), (false, "GET / none")] {
        roost.ok(&format!("people set member --routes {routes}"));
        for said in ways.map(|way| member.run(way).ok()) {
            assert!(said.contains(expected), "{routes}: {said}");
        }
    }
}

#[test]
fn everything_leaves_through_the_host_s_proxy() {
    let mut roost = Roost::new("gvisor");
    enter_network(&mut roost);
    let (config, log) = (roost.path("proxy.conf"), roost.path("proxy.log"));
    fs::write(
        &config,
        format!(
            "Port 3128\nListen 127.0.0.1\nBasicAuth me word\nLogFile \"{}\"\nConnectPort 443\n",
            log.display()
        ),
    )
    .unwrap();
    let mut proxy = Command::new("setpriv")
        .args(["--pdeathsig", "KILL", "tinyproxy", "-dc"])
        .arg(config)
        .spawn()
        .unwrap();
    eventually("the proxy listens", || std::net::TcpStream::connect("127.0.0.1:3128").ok());
    roost
        .env
        .extend(["https_proxy", "HTTP_PROXY"].map(|name| (name, "http://me:word@127.0.0.1:3128".to_owned())));
    roost.env.push(("NO_PROXY", "pinned.test,127.0.0.1".into()));
    let roost = start(roost);
    roost.ok("allow a *:*");
    assert_eq!(
        roost.curl("https://web.test/1 http://web.test/2 https://pinned.test/3"),
        "HTTP/2.0 GET /1 none HTTP/1.1 GET /2 none HTTP/2.0 GET /3 none"
    );
    roost.assert_says("https://lan.test", "private or denied address");
    roost.assert_says("https://wiki.internal", "cannot reach");
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("CONNECT web.test:443") && log.contains("GET http://web.test/2"), "{log}");
    assert!(!["pinned", "lan.test", "wiki"].iter().any(|host| log.contains(host)), "{log}");
    proxy.kill().and(proxy.wait()).unwrap();
}
