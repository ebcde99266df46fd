//! A card's fields, as people and password managers write them.

type Spelled = Result<String, &'static str>;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

pub fn number(typed: &str) -> Spelled {
    let number = typed.replace(|letter: char| letter.is_whitespace() || letter == '-', "");
    let digits: Option<Vec<_>> = number.chars().rev().map(|digit| digit.to_digit(10)).collect();
    let digits = digits.filter(|digits| (12..=19).contains(&digits.len()));
    let weighed =
        |(place, digit): (usize, &u32)| if place % 2 == 0 { *digit } else { digit * 2 % 10 + digit / 5 };
    let sum: u32 = digits.ok_or("a card's number has 12 to 19 digits")?.iter().enumerate().map(weighed).sum();
    // Some of UnionPay's cards have no check digit.
    if sum.is_multiple_of(10) || number.starts_with("62") {
        Ok(number)
    } else {
        Err("the card's number has a wrong digit")
    }
}

/// Takes 3/31, 0331, 03-2031, 2031-03, 203103 and March,2031.
pub fn expiry(typed: &str) -> Spelled {
    let typed = typed.to_ascii_lowercase();
    let parts: Vec<_> =
        typed.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let wrong = "a card's expiry is a month and a year, such as 03/31";
    let (month, year) = match parts[..] {
        [both] if both.len() == 6 && both.starts_with("20") => (&both[4..], &both[..4]),
        [both] if matches!(both.len(), 4 | 6) => both.split_at(2),
        [year, month] if year.len() == 4 && year.starts_with("20") => (month, year),
        [month, year] => (month, year),
        _ => return Err(wrong),
    };
    let named = || MONTHS.iter().position(|name| month.starts_with(name)).map(|index| index + 1);
    match (month.parse().ok().or_else(named), year.parse::<u32>(), year.len()) {
        (Some(month @ 1..=12), Ok(year @ 0..100), 2) | (Some(month @ 1..=12), Ok(year @ 2000..2100), 4) => {
            Ok(format!("{month:02}/20{:02}", year % 100))
        }
        _ => Err(wrong),
    }
}

pub fn cvc(typed: &str) -> Spelled {
    let is_sound = |cvc: &&str| matches!(cvc.len(), 3 | 4) && cvc.bytes().all(|byte| byte.is_ascii_digit());
    Some(typed.trim()).filter(is_sound).map(str::to_owned).ok_or("a card's security code has 3 or 4 digits")
}
