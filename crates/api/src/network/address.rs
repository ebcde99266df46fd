//! Host names in their one spelling, and which addresses are on the internet.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::Ipv4Net;
use roost_wire::{Error, Result};

const fn range([a, b, c, d]: [u8; 4], length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), length)
}

/// Where the gateway's DNS puts every name.
pub const SYNTHETIC: Ipv4Net = range([198, 18, 0, 0], 15);

/// Loopback, private, link-local, metadata, documentation, multicast and reserved addresses.
pub const PRIVATE_V4: [Ipv4Net; 15] = [
    SYNTHETIC,
    range([0, 0, 0, 0], 8),
    range([10, 0, 0, 0], 8),
    range([100, 64, 0, 0], 10),
    range([127, 0, 0, 0], 8),
    range([168, 63, 129, 16], 32),
    range([169, 254, 0, 0], 16),
    range([172, 16, 0, 0], 12),
    range([192, 0, 0, 0], 24),
    range([192, 0, 2, 0], 24),
    range([192, 88, 99, 0], 24),
    range([192, 168, 0, 0], 16),
    range([198, 51, 100, 0], 24),
    range([203, 0, 113, 0], 24),
    range([224, 0, 0, 0], 3),
];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => !PRIVATE_V4.iter().any(|range| range.contains(&v4)),
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 leads to the IPv4 address in the last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into()),
            // Teredo, documentation and 6to4.
            [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, ..] => false,
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

/// In lowercase ASCII, without a final dot. No spelling of an address passes for a name.
pub fn host_name(text: &str) -> Result<String> {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };
    match url::Host::parse(text.trim_end_matches('.')) {
        Ok(url::Host::Domain(name)) if name.len() < 254 && name.split('.').all(is_label) => Ok(name),
        _ => {
            let shown: String = text.chars().take(99).collect();
            Err(Error::invalid(format_args!("{shown:?} is not a host name"))
                .hint("write it as in `example.com`"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_internet_is_public() {
        let refused = "0.0.0.0 127.8.9.1 10.1.2.3 172.31.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 \
            192.0.2.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1 fd00:ec2::254 \
            ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        for address in refused.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "::ffff:172.32.0.1", "64:ff9b::ac20:1", "2a00::1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn no_address_passes_for_a_name() {
        for text in ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "[::1]", "127.0.0.1.", "１２７.0.0.1"]
        {
            assert!(host_name(text).is_err(), "{text}");
        }
    }
}
