//! The XML of KeePassXC and KeePass.

use roost_wire::{Error, Result};
use roxmltree::{Document, Node, ParsingOptions};

use super::{ATTACHED, BINNED, Import, Row};

const MAX_NODES: u32 = 6_000_000;

fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

fn text<'a>(node: Node<'a, 'a>, name: &'static str) -> &'a str {
    children(node, name).next().and_then(|child| child.text()).unwrap_or_default()
}

pub fn read(import: &mut Import, xml: &str) -> Result<()> {
    if !xml.contains("<KeePassFile") {
        return Ok(());
    }
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(xml, options).map_err(|error| {
        Error::invalid(format_args!("the XML is damaged, cut short or too large, at {}", error.pos()))
            .hint("export it afresh")
    })?;
    let file = document.root_element();
    let bin =
        children(file, "Meta").next().map(|meta| text(meta, "RecycleBinUUID")).filter(|id| !id.is_empty());
    import.report.source = "KeePassXC".into();
    let tops = children(file, "Root").flat_map(|root| children(root, "Group"));
    let (mut groups, mut number): (Vec<_>, _) = (tops.map(|top| (top, String::new(), false)).collect(), 0);
    while let Some((group, path, in_bin)) = groups.pop() {
        let in_bin = in_bin || bin == Some(text(group, "UUID"));
        for entry in children(group, "Entry") {
            let mut row = row(entry);
            (row.item.folder, number) = (path.clone(), number + 1);
            row.skip = in_bin.then(|| BINNED.into()).or(row.skip);
            import.add(format!("entry {number}"), row)?;
        }
        let below = |inner| {
            (
                inner,
                crate::item::one_line(format!("{path}/{}", text(inner, "Name")).trim_matches('/')),
                in_bin,
            )
        };
        groups.extend(children(group, "Group").map(below).collect::<Vec<_>>().into_iter().rev());
    }
    Ok(())
}

fn row(entry: Node) -> Row {
    let (mut row, mut others, mut settings) = (Row::default(), Vec::new(), None);
    let item = &mut row.item;
    for field in children(entry, "String") {
        let (key, value) = (text(field, "Key"), text(field, "Value").to_owned());
        if children(field, "Value").any(|value| value.attribute("Protected") == Some("True")) {
            row.skip = Some("its fields are still encrypted: export it afresh".into());
        } else if value.contains("{REF:") && matches!(key, "UserName" | "Password") {
            row.warnings.push("its login only refers to another entry's, so type it in");
        }
        match key {
            "Title" => item.name = value,
            "UserName" => item.username = value,
            "Password" => item.password = value,
            "Notes" => item.notes = value,
            "URL" => item.urls.insert(0, value),
            "otp" | "TOTP Seed" | "TimeOtp-Secret-Base32" if item.totp.is_empty() => item.totp = value,
            "TOTP Settings" => settings = Some(value),
            _ if key.starts_with("KP2A_URL") => item.urls.push(value),
            _ => others.push((key, value)),
        }
    }
    others.iter().for_each(|(key, value)| item.note(key, value));
    // The oldest form keeps the period and the digits apart from the seed, as `30;6`.
    if let Some((step, size)) = settings.as_ref().and_then(|settings| settings.split_once(';'))
        && !item.totp.is_empty()
        && !item.totp.contains([':', '&'])
    {
        let size = if size == "S" { "5&encoder=steam" } else { size };
        item.totp =
            format!("otpauth://totp/?secret={}&period={step}&digits={size}", item.totp.replace(' ', ""));
    }
    row.warnings.extend(children(entry, "Binary").next().map(|_| ATTACHED));
    row
}
