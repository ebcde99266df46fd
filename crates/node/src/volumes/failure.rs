//! Says what a failed system call means for a path in a volume.

use std::io::{self, ErrorKind};
use std::path::Path;

use roost_wire::{Error, Kind};
use rustix::io::Errno;

pub type Outcome<T> = Result<T, Failure>;

pub enum Failure {
    System(io::Error),
    Explained(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::System(errno.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Explained(error)
    }
}

impl Failure {
    pub fn at(self, path: &Path) -> Error {
        let (error, path) = match self {
            Self::System(error) => (error, path.display()),
            Self::Explained(error) => return error,
        };
        match (error.kind(), Errno::from_io_error(&error)) {
            (ErrorKind::NotFound, _) => Error::not_found(format_args!("{path} was not found in the volume")),
            (ErrorKind::NotADirectory, _) => {
                Error::not_found(format_args!("{path} needs a folder where a file is"))
            }
            (ErrorKind::AlreadyExists, _) => Error::conflict(format_args!("{path} already exists")),
            (ErrorKind::IsADirectory, _) => Error::conflict(format_args!("{path} is a folder")),
            (ErrorKind::StorageFull, _) => {
                Error::new(Kind::Exhausted, "the volume is full").hint("remove some of its files")
            }
            (_, Some(Errno::INVAL | Errno::LOOP | Errno::NAMETOOLONG | Errno::NXIO)) => {
                Error::invalid(format_args!("cannot use {path}: {error}"))
            }
            _ => Error::failed(format_args!("cannot use {path}: {error}")),
        }
    }
}
