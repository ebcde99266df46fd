//! What a computer is made of, and what it is doing.

use std::fmt;
use std::ops::RangeInclusive;

use bytesize::ByteSize;
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::Network;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Gives an enum without fields the same spelling in text as in JSON.
macro_rules! spelled_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(text))
            }
        }
    )*};
}
pub(crate) use spelled_as_json;

spelled_as_json!(Backend, OnIdle, State);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Firecracker,
    Gvisor,
    Qemu,
}

/// What a snapshot fixes. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Shape {
    pub cpus: u32,
    pub memory: u64,
    pub disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnIdle {
    Sleep,
    Stop,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub image: String,
    #[serde(flatten)]
    pub shape: Shape,
    /// How long the computer may go unused. Zero is for ever.
    pub idle_seconds: u64,
    pub on_idle: OnIdle,
}

impl Default for Spec {
    fn default() -> Self {
        let shape = Shape { cpus: 2, memory: 2 * GIB, disk: 256 * GIB };
        Self { image: "base".into(), shape, idle_seconds: 300, on_idle: OnIdle::Sleep }
    }
}

/// The parts of a [`Spec`] that a request sets.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub cpus: Option<u32>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub idle_seconds: Option<u64>,
    pub on_idle: Option<OnIdle>,
}

impl Changes {
    pub fn applied_to(&self, spec: &Spec) -> Result<Spec> {
        let size = |what, wanted: Option<u64>, current, range: RangeInclusive<u64>| match wanted {
            Some(bytes) if !range.contains(&bytes) => {
                let cause = format!(
                    "{} is not between {} and {}",
                    Size(bytes),
                    Size(*range.start()),
                    Size(*range.end())
                );
                Err(Error::invalid(format_args!("the {what} size of {cause}"))
                    .hint("give a unit, as in `4G`"))
            }
            _ => Ok(wanted.unwrap_or(current).next_multiple_of(2 * MIB)),
        };
        let cpus = self.cpus.unwrap_or(spec.shape.cpus);
        if !(1..=32).contains(&cpus) {
            return Err(Error::invalid(format_args!("a computer cannot have {cpus} cpus"))
                .hint("choose from 1 to 32"));
        }
        let memory = size("memory", self.memory, spec.shape.memory, 256 * MIB..=1024 * GIB)?;
        let disk = size("disk", self.disk, spec.shape.disk, 256 * MIB..=8192 * GIB)?;
        Ok(Spec {
            image: spec.image.clone(),
            shape: Shape { cpus, memory, disk },
            idle_seconds: self.idle_seconds.unwrap_or(spec.idle_seconds),
            on_idle: self.on_idle.unwrap_or(spec.on_idle),
        })
    }
}

/// A count of bytes, as people write it. `K`, `M`, `G` and `T` are powers of 1024, however spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Most sizes are whole, and formatting a float would take most of a long list's time.
        match self.0 / GIB {
            whole @ 1..1024 if self.0.is_multiple_of(GIB) => f.pad(&format!("{whole} GiB")),
            _ => f.pad(&ByteSize(self.0).to_string().replace(".0 ", " ")),
        }
    }
}

impl std::str::FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let short = text.trim().trim_end_matches(['b', 'B']).trim_end_matches(['i', 'I']);
        let binary =
            if short.ends_with(char::is_alphabetic) { format!("{short}iB") } else { short.to_owned() };
        let parsed = binary.parse::<ByteSize>().map(|size| Self(size.0));
        parsed.map_err(|_| format!("{text:?} is not a size; write it as in `512M` or `1.5G`"))
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Running,
    Sleeping,
    Asleep,
    Stopping,
    Stopped,
    Failed,
    Removing,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Computer {
    pub id: String,
    pub name: String,
    pub backend: Backend,
    pub state: State,
    #[serde(flatten)]
    pub spec: Spec,
    /// Why it failed, lost its processes, or sleeps without having freed its memory.
    pub note: Option<String>,
    /// The steps of its last start. Lists leave them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Step>,
    pub checkpoints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub name: String,
    pub ms: f64,
}

impl Step {
    pub fn new(name: &str, took: std::time::Duration) -> Self {
        Self { name: name.to_owned(), ms: (took.as_secs_f64() * 1e4).round() / 10.0 }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewComputer {
    pub name: String,
    pub image: Option<String>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ComputerDetail {
    #[serde(flatten)]
    pub computer: Computer,
    pub network: Network,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fork {
    pub names: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkouts {
    pub computers: Vec<Checkout>,
    /// The images on which a new computer starts from a recent checkout.
    pub prepared_images: Vec<String>,
    /// Whether the server is at work on such an image.
    pub is_preparing: bool,
}

/// A computer that holds its user's memory.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    pub id: String,
    pub name: String,
    pub is_assistants: bool,
    /// Why it cannot sync, in the guest's own words.
    pub trouble: Option<Error>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in ["2G", "2g", "2GB", "2 GiB", "2gb", "2Gi", " 2048M ", "2147483648"] {
            assert_eq!(text.parse(), Ok(Size(2 * GIB)), "{text}");
        }
        assert_eq!("1.5G".parse(), Ok(Size(1536 * MIB)));
        for text in ["", "lots", "-1G", "1,5G", "2X"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
