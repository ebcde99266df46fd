//! Sending a build's archives to the server.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use reqwest::Method;
use roost_wire::{Context, Error, Result};

use super::context::{Bundle, Contents, TEXT};
use crate::client::Client;
use crate::commands::cp;

/// Unless the server has it.
pub async fn bundle(client: &Client, Bundle { key, contents }: Bundle) -> Result<()> {
    if client.call(Method::GET, &["uploads", &key]).await? {
        return Ok(());
    }
    let expected = key.clone();
    let write = move |to: &mut dyn Write| {
        write_out(&contents, to)?;
        // Or the new content would be cached as the old.
        if contents.key()? == expected {
            Ok(())
        } else {
            Err(Error::conflict("a file changed while it was sent").hint("build again"))
        }
    };
    send(client, &key, write).await
}

fn write_out(contents: &Contents, to: &mut dyn Write) -> Result<()> {
    match contents {
        Contents::Archive(path) => Ok(io::copy(&mut File::open(path)?, to).map(drop)?),
        Contents::Files(files) => {
            pack(to, |tar| files.iter().try_for_each(|(name, path)| tar.append_path_with_name(path, name)))
        }
        Contents::Text(text) => pack(to, |tar| {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_mtime(roost_api::now());
            header.set_size(text.len() as u64);
            tar.append_data(&mut header, TEXT, text.as_bytes())
        }),
    }
}

/// Sends an image as a plain tar, in which the server can seek. Returns its key.
pub async fn archive(client: &Client, path: PathBuf) -> Result<String> {
    let key = roost_wire::random_hex::<16>();
    let mut file = BufReader::new(File::open(&path).context(format_args!("cannot read {}", path.display()))?);
    let write = move |to: &mut dyn Write| match path.is_dir() {
        true => pack(to, |tar| tar.append_dir_all(Path::new(""), &path)),
        false if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) => {
            Ok(io::copy(&mut flate2::bufread::MultiGzDecoder::new(file), to).map(drop)?)
        }
        false => Ok(io::copy(&mut file, to).map(drop)?),
    };
    send(client, &key, write).await.map(|()| key)
}

fn pack(
    to: &mut dyn Write,
    fill: impl FnOnce(&mut tar::Builder<&mut dyn Write>) -> io::Result<()>,
) -> Result<()> {
    let mut tar = tar::Builder::new(to);
    tar.follow_symlinks(false);
    tar.sparse(false);
    Ok(fill(&mut tar).and_then(|()| tar.finish())?)
}

async fn send(
    client: &Client,
    key: &str,
    write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static,
) -> Result<()> {
    cp::send_written(client, client.request(Method::PUT, &["uploads", key])?, &cp::progress()?, write).await
}
