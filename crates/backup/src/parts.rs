//! Named parts whose lengths are not known beforehand. Frames of one name in a row make a part.

use std::io::{self, Read, Write};

use roost_wire::{Error, Result};

const END: &str = "end";

pub fn frame(name: &str, data: &[u8]) -> Vec<u8> {
    let [name_length, length] = [name.len(), data.len()].map(|length| (length as u32).to_le_bytes());
    [&name_length, &length, name.as_bytes(), data].concat()
}

/// The last frame, which tells a whole stream from one that failed or was cut.
pub fn end(outcome: &Result<()>) -> Vec<u8> {
    frame(END, &serde_json::to_vec(outcome).unwrap_or_default())
}

pub(crate) fn write(name: &str, mut from: impl Read, to: &mut impl Write) -> Result<()> {
    const FRAME: usize = 256 << 10;
    let mut data = Vec::with_capacity(FRAME);
    loop {
        data.clear();
        from.by_ref().take(FRAME as u64).read_to_end(&mut data)?;
        to.write_all(&frame(name, &data))?;
        if data.len() < FRAME {
            return Ok(());
        }
    }
}

/// Reads as the present part.
pub(crate) struct Parts<R> {
    /// Limited to what is left of the frame.
    from: io::Take<R>,
    present: Option<String>,
    /// That of the frame, which may be the next part's.
    name: Option<String>,
}

impl<R: Read> Parts<R> {
    const MAX_NAME: u32 = 4096;
    const MAX_END: u64 = 1 << 20;

    pub fn new(from: R) -> Self {
        Self { from: from.take(0), present: None, name: None }
    }

    /// Moves on to the next part, and returns its name.
    pub fn advance(&mut self) -> Result<Option<String>> {
        io::copy(self, &mut io::sink())?;
        self.present.clone_from(&self.name);
        if self.name.as_deref() != Some(END) {
            return Ok(self.name.clone());
        }
        serde_json::from_reader::<_, Result<()>>(self.from.by_ref().take(Self::MAX_END))??;
        // Reading to the very end lets the layers below check theirs.
        match self.from.get_mut().read(&mut [0])? {
            0 => Ok(None),
            _ => Err(Error::invalid("something follows its end")),
        }
    }

    fn next_frame(&mut self) -> io::Result<()> {
        let mut number = || {
            let mut bytes = [0; 4];
            self.from.get_mut().read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
        };
        let (name_length, length) = (number()?, number()?);
        if name_length > Self::MAX_NAME {
            return Err(io::Error::other("a part's name is too long"));
        }
        self.from.set_limit(name_length.into());
        self.name = Some(io::read_to_string(&mut self.from)?);
        self.from.set_limit(length.into());
        Ok(())
    }
}

impl<R: Read> Read for Parts<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.name == self.present && !buffer.is_empty() {
            if self.from.limit() == 0 {
                self.next_frame()?;
                continue;
            }
            return match self.from.read(buffer)? {
                0 => Err(io::ErrorKind::UnexpectedEof.into()),
                length => Ok(length),
            };
        }
        Ok(0)
    }
}
