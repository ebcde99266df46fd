//! Encryption in blocks. Each block's nonce holds its place and whether it is the last, so that none can be
//! changed, moved or left off. Without a passphrase the key is no secret, and this only finds damage.

use std::io::{self, BufRead, Cursor, Read, Write};
use std::num::NonZeroU32;

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::pbkdf2;
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAGIC: &str = "roost backup ";
const FORMAT: usize = 1;
const BLOCK: usize = 64 << 10;
const ROUNDS: u32 = 600_000;
const MAX_ROUNDS: u32 = 100 * ROUNDS;

#[derive(Serialize, Deserialize)]
pub struct Header {
    salt: String,
    /// Of PBKDF2 with SHA-256. Zero if there is no passphrase.
    rounds: u32,
}

impl Header {
    pub fn read(from: &mut impl BufRead) -> Result<Self> {
        let mut line = || {
            let mut line = Vec::new();
            from.take(256).read_until(b'\n', &mut line).map(|_| line)
        };
        let format = String::from_utf8(line()?).ok();
        let format = format.and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n')?.parse().ok());
        let format = format.filter(|format| *format > 0).ok_or_else(|| {
            Error::invalid("it is not a backup of roost's")
                .hint("give a file that `roost backup` wrote, as it was")
        })?;
        roost_db::check_format("it", format, FORMAT)?;
        let header = serde_json::from_slice::<Self>(&line()?).ok();
        header.filter(|header| header.rounds <= MAX_ROUNDS).ok_or_else(|| Error::invalid("it is damaged"))
    }

    pub fn has_passphrase(&self) -> bool {
        self.rounds > 0
    }

    fn blocks(&self, passphrase: &str) -> Result<Blocks> {
        // Keyboards spell an accent in two ways.
        let (mut key, passphrase) = ([0; 32], passphrase.nfc().collect::<String>());
        let (rounds, secret) =
            NonZeroU32::new(self.rounds).map_or((NonZeroU32::MIN, ""), |rounds| (rounds, &passphrase));
        let salt = serde_json::to_vec(self)?;
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, secret.as_bytes(), &mut key);
        let key = UnboundKey::new(&CHACHA20_POLY1305, &key).map_err(|_| Error::failed("the key is unfit"))?;
        Ok(Blocks { key: LessSafeKey::new(key), count: 0 })
    }
}

struct Blocks {
    key: LessSafeKey,
    count: u64,
}

impl Blocks {
    fn next_nonce(&mut self, is_last: bool) -> Nonce {
        let mut nonce = [u8::from(is_last); NONCE_LEN];
        nonce[..8].copy_from_slice(&self.count.to_le_bytes());
        self.count += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

pub struct Sealing<W> {
    to: W,
    blocks: Blocks,
    block: Vec<u8>,
}

impl<W: Write> Sealing<W> {
    pub fn new(mut to: W, passphrase: &str) -> Result<Self> {
        let rounds = if passphrase.is_empty() { 0 } else { ROUNDS };
        let header = Header { salt: roost_wire::random_hex::<16>(), rounds };
        writeln!(to, "{MAGIC}{FORMAT}\n{}", serde_json::to_string(&header)?)?;
        Ok(Self { to, blocks: header.blocks(passphrase)?, block: Vec::new() })
    }

    /// Only the last block is short, and it may be empty.
    fn seal(&mut self) -> io::Result<()> {
        let nonce = self.blocks.next_nonce(self.block.len() < BLOCK);
        let sealed = self.blocks.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut self.block);
        sealed.map_err(|_| io::Error::other("cannot encrypt"))?;
        self.to.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.seal()?;
        Ok(self.to.flush()?)
    }
}

impl<W: Write> Write for Sealing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(BLOCK - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        if self.block.len() == BLOCK {
            self.seal()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

pub struct Opening<R> {
    from: R,
    blocks: Blocks,
    block: Cursor<Vec<u8>>,
    is_last: bool,
}

impl<R: Read> Opening<R> {
    pub fn new(from: R, header: &Header, passphrase: &str) -> Result<Self> {
        let mut opening =
            Self { from, blocks: header.blocks(passphrase)?, block: Cursor::default(), is_last: false };
        match opening.open() {
            Err(error) if header.has_passphrase() && error.kind() == io::ErrorKind::InvalidData => {
                Err(Error::invalid("the passphrase is wrong, or the file is damaged"))
            }
            opened => Ok(opened.map(|()| opening)?),
        }
    }

    fn open(&mut self) -> io::Result<()> {
        let (mut block, whole) = (std::mem::take(&mut self.block).into_inner(), BLOCK + MAX_TAG_LEN);
        block.clear();
        let is_last = self.from.by_ref().take(whole as u64).read_to_end(&mut block)? < whole;
        let nonce = self.blocks.next_nonce(is_last);
        let damaged = |_| io::Error::new(io::ErrorKind::InvalidData, "it is damaged, or was cut short");
        let length = self.blocks.key.open_in_place(nonce, Aad::empty(), &mut block).map_err(damaged)?.len();
        block.truncate(length);
        (self.block, self.is_last) = (Cursor::new(block), is_last);
        Ok(())
    }
}

impl<R: Read> Read for Opening<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.fill_buf()?.is_empty() && !self.is_last {
            self.open()?;
        }
        self.block.read(buffer)
    }
}
