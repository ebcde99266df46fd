//! Text as it is matched, and as it is shown to agents.

use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Lower case without accents, so that text matches as people type it.
pub fn folded(text: &str) -> String {
    text.nfkd().filter(|letter| !is_combining_mark(*letter)).flat_map(char::to_lowercase).collect()
}

pub fn has_words(text: &str, words: &str) -> bool {
    let text = folded(text);
    folded(words).split_whitespace().all(|word| text.contains(word))
}

/// Leaves out of an object what says nothing, since an agent pays for each word.
pub fn terse(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| {
            !(field.is_null()
                || *field == false
                || *field == ""
                || field.as_array().is_some_and(Vec::is_empty))
        });
    }
    value
}

/// One object with the fields of both.
pub fn with(mut value: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (value.as_object_mut(), terse(more)) {
        fields.extend(more);
    }
    value
}

/// The new fields, and under `was` the old ones that differ, so that the change can be undone.
pub fn changed(before: &Value, after: Value) -> Value {
    let was = before.as_object().into_iter().flatten().filter(|(name, old)| after.get(name) != Some(old));
    let was: Map<_, _> = was.map(|(name, old)| (name.clone(), old.clone())).collect();
    with(after, json!({ "was": (!was.is_empty()).then_some(was) }))
}
