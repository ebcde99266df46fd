//! Finds what in a request would have the provider reach an address for the guest.
//!
//! It walks the JSON without building it, so it sees every copy of a repeated key, whichever the
//! provider would keep. Text in a transcript, and the arguments of tools, are never looked into.

use std::borrow::Cow;
use std::fmt;

use roost_wire::{Error, Result};
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::refusal::forbidden;

/// The starts of the types of tools that run in the guest, or that reach no address of the guest's
/// choosing. Anthropic's web search, which has a date, reads only an index. OpenAI's can open pages.
const TOOLS_THAT_STAY_IN: [&str; 12] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "tool_search",
    "bash_",
    "text_editor_",
    "computer",
    "memory_",
    "code_execution_",
    "advisor_",
];

#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    pub model: String,
    /// In bytes of JSON.
    pub size: usize,
}

pub fn inspect(json: &[u8], may_browse: bool) -> Result<Summary> {
    let (mut found, mut reader) = (Found::default(), serde_json::Deserializer::from_slice(json));
    let walked =
        Walk { place: Place::Root, found: &mut found }.deserialize(&mut reader).and_then(|()| reader.end());
    walked.map_err(|error| Error::invalid(format_args!("a request to the model must be JSON: {error}")))?;
    match found {
        Found { is_background: true, .. } => Err(forbidden("a response in the background cannot be metered")),
        Found { reaches_out: Some(how), .. } if !may_browse => Err(forbidden(format_args!(
            "the model's provider may not reach addresses for this computer, as {how} would"
        ))
        .hint("That takes the open level; see `roost network`.")),
        Found { model, .. } => Ok(Summary { model, size: json.len() }),
    }
}

#[derive(Default)]
struct Found {
    model: String,
    reaches_out: Option<String>,
    is_background: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Model,
    Background,
    /// Any object here is one too many.
    Remote(&'static str),
    Tool,
    ToolType,
    /// An address, or an object with one.
    Source,
    /// An address, unless it holds its own data.
    Address,
    Unread,
    Other,
}

impl Place {
    fn of(self, key: &str) -> Self {
        // Some providers read keys in any case, as Unicode folds them.
        let key: Cow<str> = if key.bytes().all(|c| c.is_ascii_lowercase() || c == b'_') {
            key.into()
        } else {
            key.to_uppercase().to_lowercase().into()
        };
        match (self, &*key) {
            (Self::Root, "model") => Self::Model,
            (Self::Root, "background") => Self::Background,
            (Self::Root, "mcp_servers") => Self::Remote("`mcp_servers`"),
            (Self::Root, "web_search_options") => Self::Remote("`web_search_options`"),
            (Self::Root, "plugins") => Self::Remote("`plugins`"),
            (Self::Root, "input") => Self::Other,
            (Self::Tool, "type") => Self::ToolType,
            (Self::Source, "url" | "file_data") | (_, "file_url" | "server_url") => Self::Address,
            (_, "tools") => Self::Tool,
            (_, "source" | "image_url" | "video_url" | "audio_url" | "file") => Self::Source,
            (_, "input" | "input_schema" | "input_examples" | "parameters" | "schema" | "metadata") => {
                Self::Unread
            }
            _ => Self::Other,
        }
    }
}

fn stays_in(tool: &str) -> bool {
    let is_dated_search =
        tool.strip_prefix("web_search_").is_some_and(|date| date.len() == 8 && date.parse::<u32>().is_ok());
    is_dated_search || TOOLS_THAT_STAY_IN.iter().any(|start| tool.starts_with(start))
}

struct Walk<'a> {
    place: Place,
    found: &'a mut Found,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        if self.place == Place::Unread {
            IgnoredAny::deserialize(reader).map(drop)
        } else {
            reader.deserialize_any(self)
        }
    }
}

impl Walk<'_> {
    fn number<E>(self) -> Result<(), E> {
        self.found.is_background |= self.place == Place::Background;
        Ok(())
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        if let Place::Remote(how) = self.place {
            self.found.reaches_out = Some(how.into());
        }
        while let Some(key) = map.next_key::<String>()? {
            map.next_value_seed(Walk { place: self.place.of(&key), found: self.found })?;
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        while items.next_element_seed(Walk { place: self.place, found: self.found })?.is_some() {}
        Ok(())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        let start = &text[..text.floor_char_boundary(100)];
        match self.place {
            Place::Model => start.clone_into(&mut self.found.model),
            Place::ToolType if !stays_in(text) => {
                self.found.reaches_out = Some(format!("the tool {start:?}"))
            }
            Place::Source | Place::Address if !text.starts_with("data:") && text.contains(':') => {
                self.found.reaches_out = Some("a file or image given by its URL".into());
            }
            _ => return self.number(),
        }
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, is_set: bool) -> Result<(), E> {
        if is_set { self.number() } else { Ok(()) }
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.number()
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.number()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.number()
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_reaches_out_takes_the_open_level() {
        for json in [
            r#"{"mcp_servers":[{"type":"url","url":"https://a.test"}]}"#,
            r#"{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}"#,
            r#"{"tools":[{"type":"mcp","server_url":"https://a.test"}]}"#,
            r#"{"tools":[{"type":"web_search"}],"tools":[]}"#,
            r#"{"TOOLS":[{"\u0074ype":"web_search_2025_08_26"}]}"#,
            r#"{"tools":[{"type":"namespace","tools":[{"type":"unheard_of"}]}]}"#,
            r#"{"web_search_options":{}}"#,
            r#"{"messages":[{"content":[{"type":"tool_result","content":[{"source":{"type":"url","url":"https://a.test"}}]}]}]}"#,
            r#"{"messages":[{"content":[{"image_url":{"url":" HTTP://a.test"}}]}]}"#,
            r#"{"input":[{"content":[{"type":"input_image","image_url":"https://a.test"}]}]}"#,
            r#"{"input":[{"content":[{"type":"input_file","file_url":"https://a.test"}]}]}"#,
        ] {
            assert!(inspect(json.as_bytes(), false).unwrap_err().message.contains("may not reach"), "{json}");
            assert!(inspect(json.as_bytes(), true).is_ok(), "{json}");
        }
    }

    #[test]
    fn a_transcript_may_mention_anything() {
        let json = r#"{"model":"m","background":false,"mcp_servers":[],
            "tools":[{"name":"a","input_schema":{"properties":{"tools":{"type":"array"}}}},{"type":"web_search_20250305"}],
            "messages":[{"content":[
                {"type":"text","text":"{\"mcp_servers\":[{}]} https://a.test"},
                {"type":"tool_use","input":{"source":{"type":"url","url":"https://a.test"}}},
                {"type":"web_search_result","url":"https://a.test"},
                {"image_url":"data:image/png;base64,AA"},{"source":{"type":"base64","data":"AA"}}]}]}"#;
        assert_eq!(inspect(json.as_bytes(), false).unwrap().model, "m");
    }

    #[test]
    fn what_cannot_be_read_or_metered_is_refused_at_every_level() {
        for json in [r#"{"background":true}"#, "{} {}", "\u{feff}{}", &"[".repeat(100_000)] {
            assert!(inspect(json.as_bytes(), true).is_err());
        }
    }
}
