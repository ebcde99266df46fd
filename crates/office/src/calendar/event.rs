//! One stored event: a single one, or a series with its exceptions.

use std::collections::HashSet;
use std::ops::Range;

use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarEntry, ICalendarParameterName as Parameter,
    ICalendarProperty as Property, ICalendarStatus, ICalendarTransparency, ICalendarValue,
};
use chrono::{DateTime, TimeDelta, Utc};
use chrono_tz::Tz;
use roost_wire::text::{cut, one_line};
use roost_wire::{Error, Result};
use serde_json::{Value, json};

use super::rules;
use super::zones::{Moment, Zones};
use crate::text::terse;
use crate::times::Typed;

pub struct Event {
    pub file: ICalendar,
    pub zones: Zones,
}

#[derive(Clone)]
pub struct Occurrence {
    /// The component that describes it.
    pub part: usize,
    pub start: Moment,
    pub end: Moment,
    /// In a series, when the rule would have it start.
    pub slot: Option<Moment>,
}

impl Event {
    pub fn parse(text: &str, user: Tz) -> Result<Self> {
        let file = ICalendar::parse(text.trim_start())
            .map_err(|_| Error::failed("the event is not in iCalendar's format"))?;
        Ok(Self::new(file, user))
    }

    pub fn new(file: ICalendar, user: Tz) -> Self {
        Self { zones: Zones::of(&file, user), file }
    }

    pub fn parts(&self) -> impl Iterator<Item = (usize, &ICalendarComponent)> {
        self.file.components.iter().enumerate().filter(|(_, part)| part.component_type.is_event())
    }

    pub fn is_series(&self) -> bool {
        let repeats = |part: &ICalendarComponent| {
            part.entries.iter().any(|entry| matches!(entry.name, Property::Rrule | Property::Rdate))
        };
        self.parts().count() > 1 || self.parts().any(|(_, part)| repeats(part))
    }

    /// A guest who was invited to one meeting of a series has only that exception.
    pub fn main(&self) -> Result<Occurrence> {
        let main = self.parts().min_by_key(|(_, part)| part.is_recurrence_override());
        main.and_then(|(part, _)| self.own(part)).ok_or_else(|| Error::failed("the event has no start"))
    }

    /// The times that a component itself gives.
    pub fn own(&self, index: usize) -> Option<Occurrence> {
        let part = &self.file.components[index];
        let slot = self.zones.first(part, Property::RecurrenceId);
        let start = self.zones.first(part, Property::Dtstart).or(slot.clone())?;
        let length = match part.property(&Property::Duration).and_then(|entry| entry.values.first()) {
            Some(ICalendarValue::Duration(length)) => length.to_time_delta()?.min(TimeDelta::days(36_500)),
            _ => TimeDelta::zero(),
        };
        let days = TimeDelta::days(length.num_days().max(start.is_day.into()));
        let rest = if start.is_day { TimeDelta::zero() } else { (length - days).max(TimeDelta::zero()) };
        let end = self.zones.first(part, Property::Dtend).filter(|end| end.instant() > start.instant());
        let end = end.unwrap_or_else(|| start.showing(start.at(start.local + days).instant() + rest));
        Some(Occurrence { part: index, start, end, slot })
    }

    /// Those that overlap the span, and are not cancelled.
    pub fn occurrences(&self, span: &Range<DateTime<Utc>>) -> Result<Vec<Occurrence>> {
        let main = self.main()?;
        let exceptions =
            self.parts().filter_map(|(index, _)| self.own(index)).filter(|one| one.slot.is_some());
        let mut all: Vec<_> = exceptions.collect();
        if main.slot.is_none() {
            let ordinary = self.ordinary(&main, &all, span.end)?;
            all.extend(ordinary);
        }
        all.retain(|one| {
            let (start, end) = (one.start.instant(), one.end.instant());
            start < span.end
                && (end > span.start || start == span.start)
                && self.file.components[one.part].status() != Some(&ICalendarStatus::Cancelled)
        });
        Ok(all)
    }

    fn ordinary(
        &self,
        main: &Occurrence,
        exceptions: &[Occurrence],
        horizon: DateTime<Utc>,
    ) -> Result<Vec<Occurrence>> {
        let part = &self.file.components[main.part];
        let (rule, extra) = (rules::of(part), self.zones.all(part, Property::Rdate));
        if rule.is_none() && extra.is_empty() {
            return Ok(if exceptions.is_empty() { vec![main.clone()] } else { Vec::new() });
        }
        // Such an exception also moves all that follow it.
        let is_onward = |one: &&Occurrence| {
            self.file.components[one.part]
                .property(&Property::RecurrenceId)
                .is_some_and(|id| id.has_parameter(&Parameter::Range))
        };
        let mut onward: Vec<_> = exceptions
            .iter()
            .filter(is_onward)
            .filter_map(|one| Some((one.slot.as_ref()?.instant(), one)))
            .collect();
        onward.sort_by_key(|(from, _)| *from);
        let reach = onward.iter().map(|(from, one)| *from - one.start.instant()).max().unwrap_or_default();
        let horizon = horizon + reach.max(TimeDelta::zero());
        let slots =
            rule.map_or(Ok(vec![main.start.clone()]), |rule| rules::starts(rule, &main.start, horizon))?;

        let skipped = self
            .zones
            .all(part, Property::Exdate)
            .into_iter()
            .chain(exceptions.iter().filter_map(|one| one.slot.clone()));
        let (days, times): (Vec<_>, Vec<_>) =
            skipped.partition(|skipped| skipped.is_day || main.start.is_day);
        let days: HashSet<_> = days.iter().map(|day| day.local.date()).collect();
        let mut taken: HashSet<_> = times.iter().map(Moment::instant).collect();
        let slots = slots
            .into_iter()
            .chain(extra)
            .filter(|slot| !days.contains(&slot.local.date()) && taken.insert(slot.instant()));
        let occurrence = |slot: Moment| {
            let (model, start) =
                match onward[..onward.partition_point(|(from, _)| *from < slot.instant())].last() {
                    Some((from, one)) => {
                        (*one, one.start.showing(slot.instant() + (one.start.instant() - *from)))
                    }
                    None => (main, slot.clone()),
                };
            Occurrence {
                part: model.part,
                end: model.end.following(&model.start, &start),
                start,
                slot: Some(slot),
            }
        };
        Ok(slots.map(occurrence).collect())
    }

    /// The one that starts on this day, or at this time.
    pub fn on(&self, text: &str) -> Result<Occurrence> {
        let (typed, user) = (Typed::parse(text, self.zones.user)?, self.zones.user);
        let span = typed.start(user)..typed.end(user).max(typed.start(user) + TimeDelta::minutes(1));
        let mut found = self.occurrences(&span)?;
        found.retain(|one| span.contains(&one.start.instant()));
        let count = found.len();
        found.pop().filter(|_| count == 1).ok_or_else(|| {
            Error::invalid(format_args!("the event starts {count} times on {text}"))
                .hint("give --on a start from `tools calendar list`")
        })
    }

    /// Everyone whom a server may tell of a change, by mail.
    pub fn others(&self, own: &[String]) -> Vec<String> {
        let entries = self.file.components.iter().flat_map(|part| &part.entries);
        let people = entries.filter(|entry| matches!(entry.name, Property::Attendee | Property::Organizer));
        let mut others: Vec<_> = people.map(address).filter(|address| !own.contains(address)).collect();
        others.sort();
        others.dedup();
        others
    }

    /// What a search looks in.
    pub fn words(&self, occurrence: &Occurrence) -> String {
        let names = [
            Property::Summary,
            Property::Location,
            Property::Description,
            Property::Organizer,
            Property::Attendee,
        ];
        let entries =
            self.file.components[occurrence.part].entries.iter().filter(|entry| names.contains(&entry.name));
        entries.filter_map(|entry| entry.values.first()?.as_text()).collect::<Vec<_>>().join(" ")
    }

    /// Times are in the user's zone, and an event of whole days ends on its last day.
    pub fn shown(&self, occurrence: &Occurrence, most: usize) -> Value {
        let Occurrence { start, end, .. } = occurrence;
        let (part, user) = (&self.file.components[occurrence.part], self.zones.user);
        let text =
            |name| part.property(&name).and_then(|entry| entry.values.first()?.as_text()).unwrap_or_default();
        let there = |moment: &Moment| {
            let is_elsewhere = moment.instant().with_timezone(&user).naive_local() != moment.local;
            moment
                .zone_id
                .as_ref()
                .filter(|_| is_elsewhere)
                .map(|zone| format!("{} {zone}", moment.local.format("%Y-%m-%d %H:%M")))
        };
        let guests: Vec<_> = part.properties(&Property::Attendee).take(200).map(guest).collect();
        let last = if end.is_day { end.at(end.local - TimeDelta::days(1)) } else { end.clone() };
        terse(json!({
            "title": one_line(text(Property::Summary), 1000),
            "start": start.written(user),
            "end": last.written(user),
            "start_there": there(start),
            "end_there": there(end),
            "repeats": self.parts().find_map(|(_, part)| rules::of(part)).map(ToString::to_string),
            "location": cut(text(Property::Location), 1000),
            "notes": cut(text(Property::Description), most),
            "organizer": part.property(&Property::Organizer).map(address),
            "guests": guests,
            "tentative": part.status() == Some(&ICalendarStatus::Tentative),
            "free": part.transparency() == Some(&ICalendarTransparency::Transparent),
        }))
    }
}

/// iCloud names people by a path, with their address in a parameter.
pub fn address(person: &ICalendarEntry) -> String {
    let direct = person.calendar_address().filter(|address| address.contains('@'));
    let beside = person.parameter(&Parameter::Email).and_then(|email| email.as_text());
    one_line(direct.or(beside).or(person.calendar_address()).unwrap_or_default(), 320).to_lowercase()
}

fn guest(person: &ICalendarEntry) -> String {
    match person.parameter(&Parameter::Partstat).and_then(|answer| answer.as_text()) {
        None | Some("NEEDS-ACTION") => address(person),
        Some(answer) => format!("{} ({})", address(person), one_line(answer, 20).to_lowercase()),
    }
}
