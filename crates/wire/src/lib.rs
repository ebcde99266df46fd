//! What crosses a trust line as bytes: the multiplexed channel, the guest's protocol, and archives.

pub mod archive;
pub mod channel;
pub mod descriptors;
pub mod door;
mod error;
pub mod filesystem;
pub mod guest;
pub mod text;
pub mod tools;
pub mod tunnel;
pub mod volume;

pub use error::{Context, Error, Kind, Result};

/// Bytes from the kernel's random generator.
pub fn random<const N: usize>() -> [u8; N] {
    const { assert!(N <= 256, "longer reads may come back short") };
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()).expect("getrandom works");
    bytes
}

/// `N` random bytes as lowercase hex.
pub fn random_hex<const N: usize>() -> String {
    hex::encode(random::<N>())
}

/// As 64 digits of lowercase hex.
#[cfg(feature = "digest")]
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}
