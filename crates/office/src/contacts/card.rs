//! A vCard, as an agent sees and changes it.

use calcard::common::PartialDateTime;
use calcard::vcard::{
    VCard, VCardEntry, VCardParameterName, VCardProperty as Property, VCardValue, VCardVersion,
};
use chrono::Datelike;
use roost_wire::text::{cut, one_line};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::mail::compose::Person;
use crate::text::terse;
use crate::times::Typed;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    #[schemars(length(max = 500))]
    pub name: Option<String>,
    /// Added to those that the card has
    email: Vec<String>,
    /// Added to those that the card has
    phone: Vec<String>,
    #[schemars(length(max = 500))]
    organization: Option<String>,
    /// Their job
    #[schemars(length(max = 500))]
    title: Option<String>,
    /// A postal address, added to those that the card has
    #[schemars(length(max = 1000))]
    address: Option<String>,
    /// Such as 1990-03-14, or 03-14 without a year
    birthday: Option<String>,
    #[schemars(length(max = 5000))]
    notes: Option<String>,
    /// A mail address or a number to take off the card
    pub remove: Vec<String>,
}

pub fn parse(text: &str) -> Result<VCard> {
    VCard::parse(text.trim_start()).map_err(|_| Error::failed("the contact is not in vCard's format"))
}

pub fn write(card: &VCard) -> Result<String> {
    let mut text = String::new();
    // Every server takes version 3, and not all take 4.
    card.write_to(
        &mut text,
        card.version().filter(|version| *version == VCardVersion::V4_0).unwrap_or(VCardVersion::V3_0),
    )?;
    Ok(text)
}

pub fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

fn pieces(entry: &VCardEntry) -> Vec<&str> {
    let all = entry.values.iter().flat_map(|value| match value {
        VCardValue::Component(parts) => parts.iter().map(String::as_str).collect(),
        other => Vec::from_iter(other.as_text()),
    });
    all.map(|piece| piece.trim().trim_start_matches("tel:")).filter(|piece| !piece.is_empty()).collect()
}

pub fn shown(card: &VCard) -> Value {
    let all = |name: Property| -> Vec<_> {
        card.properties(&name).take(50).map(|entry| cut(&pieces(entry).join(", "), 5000)).collect()
    };
    let labelled = |name: Property| -> Vec<_> {
        let with_label = |(entry, text): (&VCardEntry, String)| {
            let labels = entry.params.iter().filter(|label| label.name == VCardParameterName::Type);
            let labels = labels.filter_map(|label| label.value.as_text()).map(str::to_lowercase);
            let label = { labels }.find(|label| ["home", "work", "cell", "fax"].contains(&label.as_str()));
            terse(json!({ "value": text, "for": label }))
        };
        card.properties(&name).zip(all(name.clone())).map(with_label).collect()
    };
    let parts = card
        .property(&Property::N)
        .map(|name| pieces(name).into_iter().take(2).rev().collect::<Vec<_>>().join(" "));
    let birthday = card.property(&Property::Bday).and_then(|entry| match entry.values.first()? {
        // Apple writes 1604 for a year that is not known.
        VCardValue::PartialDateTime(day) => Some(match day.year.filter(|year| *year != 1604) {
            Some(year) => format!("{year}-{:02}-{:02}", day.month?, day.day?),
            None => format!("{:02}-{:02}", day.month?, day.day?),
        }),
        other => other.as_text().map(|text| one_line(text, 100)),
    });
    terse(json!({
        "name": all(Property::Fn).into_iter().find(|name| !name.is_empty()).or(parts),
        "nickname": all(Property::Nickname).join(", "),
        "emails": labelled(Property::Email),
        "phones": labelled(Property::Tel),
        "addresses": labelled(Property::Adr),
        "organization": all(Property::Org).join("; "),
        "title": all(Property::Title).join("; "),
        "birthday": birthday,
        "notes": all(Property::Note).join("\n"),
    }))
}

fn entry(name: Property, values: &[&str]) -> VCardEntry {
    let clean = |text: &&str| {
        VCardValue::Text(text.trim().replace(|letter: char| letter.is_control() && letter != '\n', ""))
    };
    VCardEntry::new(name).with_values(values.iter().map(clean).collect())
}

pub fn blank(uid: &str) -> VCard {
    VCard { entries: vec![entry(Property::Uid, &[uid])] }
}

impl Details {
    pub fn apply(&self, card: &mut VCard) -> Result<()> {
        let is_same = |entry: &VCardEntry, text: &str| match entry.name {
            Property::Email => pieces(entry).concat().eq_ignore_ascii_case(text.trim()),
            Property::Tel => !text.contains('@') && digits(&pieces(entry).concat()) == digits(text),
            _ => false,
        };
        for text in &self.remove {
            let at = card.entries.iter().position(|entry| is_same(entry, text));
            card.entries
                .remove(at.ok_or_else(|| Error::not_found(format_args!("the card does not have {text}")))?);
        }
        let emails = Person::typed(&self.email)?
            .into_iter()
            .map(|person| (Property::Email, person.address.to_string()));
        for (name, text) in emails.chain(self.phone.iter().map(|phone| (Property::Tel, one_line(phone, 100))))
        {
            if !card.entries.iter().any(|entry| is_same(entry, &text)) {
                card.entries.push(entry(name, &[&text]));
            }
        }
        card.entries.extend(
            self.address.iter().map(|street| entry(Property::Adr, &["", "", street, "", "", "", ""])),
        );

        let texts = [
            (Property::Fn, &self.name),
            (Property::Org, &self.organization),
            (Property::Title, &self.title),
            (Property::Note, &self.notes),
        ];
        let mut replacing: Vec<_> =
            texts.into_iter().filter_map(|(name, text)| Some(entry(name, &[text.as_ref()?]))).collect();
        if let Some(name) = &self.name {
            let (given, family) = name.trim().rsplit_once(' ').unwrap_or((name, ""));
            replacing.push(entry(Property::N, &[family, given, "", "", ""]));
        }
        if let Some(text) = &self.birthday {
            let dated = Typed::parse(text, chrono_tz::UTC);
            let yearless =
                || Typed::parse(&format!("2000-{}", text.trim().trim_start_matches('-')), chrono_tz::UTC);
            let has_year = dated.is_ok();
            let day = dated.or_else(|error| yearless().map_err(|_| error))?.start(chrono_tz::UTC);
            let year = if has_year { day.year() as u16 } else { 1604 };
            let day =
                PartialDateTime { year: Some(year), ..PartialDateTime::from_date_timestamp(day.timestamp()) };
            replacing.push(VCardEntry::new(Property::Bday).with_value(VCardValue::PartialDateTime(day)));
        }
        card.entries.retain(|old| replacing.iter().all(|new| new.name != old.name));
        card.entries.extend(replacing);
        Ok(())
    }
}
