//! Untrusted text, made fit for a title or a file's name.

pub fn cut(text: &str, most: usize) -> String {
    text.chars().take(most).collect()
}

pub fn one_line(text: &str, most: usize) -> String {
    cut(text, most).replace(char::is_control, " ").trim().to_owned()
}

/// No path, option or hidden file, which could configure a program. It may be empty, or too long.
pub fn bare_name(name: &str) -> String {
    let plain = name.replace(|c: char| c == '/' || c == '\\' || c.is_control(), "_");
    plain.trim_start_matches(['.', '-', ' ']).to_owned()
}
