//! Codes from a seed and the time.

use std::collections::HashMap;

use totp_rs::{Algorithm, Builder, Secret};
use url::form_urlencoded;

const STEAM_LETTERS: &[u8; 26] = b"23456789BCDFGHJKMNPQRTVWXY";
/// So that a code, typed where its seed belongs, is refused.
const MIN_SEED: usize = 10;

#[derive(PartialEq)]
pub struct Totp {
    seed: Vec<u8>,
    algorithm: Algorithm,
    digits: u8,
    period: u64,
    is_steam: bool,
}

impl Totp {
    /// Takes a bare seed, `otpauth://`, Bitwarden's `steam://` and KeePass's `key=`. The library's own
    /// reader refuses a label that disagrees with the issuer, which real sites give out.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed = typed.trim().to_ascii_uppercase();
        let query = match typed.split_once("://") {
            Some(("OTPAUTH", rest)) if !rest.starts_with("HOTP") => rest.rsplit_once('?')?.1.to_owned(),
            Some(("STEAM", seed)) => format!("SECRET={seed}&ENCODER=STEAM"),
            Some(_) => return None,
            None if typed.starts_with("KEY=") => typed.clone(),
            None => format!("SECRET={typed}"),
        };
        let settings: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let setting =
            |names: [&str; 2]| names.iter().find_map(|name| settings.get(*name)).map(|text| &**text);
        let seed = setting(["SECRET", "KEY"])?.replace([' ', '\u{a0}', '-', '='], "");
        let algorithm = match setting(["ALGORITHM", "OTPHASHMODE"]).unwrap_or("SHA1") {
            "SHA1" => Algorithm::SHA1,
            "SHA256" => Algorithm::SHA256,
            "SHA512" => Algorithm::SHA512,
            _ => return None,
        };
        let totp = Self {
            seed: Secret::try_from_base32(&seed).ok()?.as_bytes().to_vec(),
            algorithm,
            digits: setting(["DIGITS", "SIZE"]).unwrap_or("6").parse().ok()?,
            period: setting(["PERIOD", "STEP"]).unwrap_or("30").parse().ok()?,
            is_steam: query.contains("ENCODER=STEAM") || typed.starts_with("OTPAUTH://STEAM"),
        };
        (seed.len() >= MIN_SEED && (4..=9).contains(&totp.digits) && totp.period > 0).then_some(totp)
    }

    /// With the seconds for which it still holds.
    pub fn code_at(self, now: u64) -> (String, u64) {
        let builder = Builder::new().with_algorithm(self.algorithm).with_digits(self.digits);
        let totp = builder.with_step_duration(self.period).with_secret(self.seed).build_noncompliant();
        let code =
            if self.is_steam { steam(totp.sign(now).as_ref()) } else { totp.generate(now).to_string() };
        (code, self.period - now % self.period)
    }
}

fn steam(signature: &[u8]) -> String {
    let start = usize::from(signature[signature.len() - 1] % 16);
    let number = signature[start..start + 4].iter().fold(0, |number, byte| number << 8 | usize::from(*byte));
    (0..5).map(|place| char::from(STEAM_LETTERS[(number & 0x7fff_ffff) / 26_usize.pow(place) % 26])).collect()
}
