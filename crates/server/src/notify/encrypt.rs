//! A push message that only its browser can read (RFC 8291).

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, KeyType, Salt};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use roost_api::access::SubscriptionKeys;
use roost_wire::{Error, Result};

const RECORD_SIZE: u32 = 4096;

pub fn encrypt(keys: &SubscriptionKeys, message: &[u8]) -> Result<Vec<u8>> {
    encrypt_with(&PrivateKey::generate(&ECDH_P256)?, roost_wire::random(), keys, message)
}

fn encrypt_with(
    own: &PrivateKey,
    salt: [u8; 16],
    keys: &SubscriptionKeys,
    message: &[u8],
) -> Result<Vec<u8>> {
    let unfit = || Error::invalid("the subscription's keys are not a P-256 point and 16 bytes, in base64url");
    let decode = |text: &str, length| {
        BASE64.decode(text.trim_end_matches('=')).ok().filter(|bytes| bytes.len() == length).ok_or_else(unfit)
    };
    let (theirs, auth, ours) =
        (decode(&keys.p256dh, 65)?, decode(&keys.auth, 16)?, own.compute_public_key()?);
    let secret: [u8; 32] =
        agreement::agree(own, UnparsedPublicKey::new(&ECDH_P256, &theirs), unfit(), |shared| {
            derive(&auth, shared, &[b"WebPush: info\0", &theirs, ours.as_ref()])
        })?;
    let key: [u8; 16] = derive(&salt, &secret, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = Nonce::assume_unique_for_key(derive(&salt, &secret, &[b"Content-Encoding: nonce\0"])?);

    // The 2 marks the last record.
    let mut record = [message, &[2]].concat();
    let cipher = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key)?);
    cipher.seal_in_place_append_tag(nonce, Aad::empty(), &mut record)?;
    Ok([&salt[..], &RECORD_SIZE.to_be_bytes(), &[ours.as_ref().len() as u8], ours.as_ref(), &record].concat())
}

fn derive<const N: usize>(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Result<[u8; N]> {
    struct Length(usize);
    impl KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let mut bytes = [0; N];
    Salt::new(HKDF_SHA256, salt).extract(secret).expand(info, Length(N))?.fill(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_rfcs_own_example() -> Result<()> {
        let own = BASE64.decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw")?;
        let salt = BASE64.decode("DGv6ra1nlYgDCS1FRnbzlw")?[..].try_into()?;
        let keys = SubscriptionKeys {
            p256dh: "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
                .into(),
            auth: "BTBZMqHH6r4Tts7J_aSIgg".into(),
        };
        let message = b"When I grow up, I want to be a watermelon";
        let sent = encrypt_with(&PrivateKey::from_private_key(&ECDH_P256, &own)?, salt, &keys, message)?;
        let expected = "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS\
            6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN";
        assert_eq!(BASE64.encode(sent), expected);
        Ok(())
    }
}
