//! Values on their way into a query, and out of it.

use std::sync::Arc;

use sqlx::{Error, Result};

/// PostgreSQL needs to know the type even of a null.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Truth(Option<bool>),
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Value {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Truth(None) | Self::Integer(None) | Self::Text(None) | Self::Bytes(None))
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(Some(text)) => text.len(),
            Self::Bytes(Some(bytes)) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

pub trait Bind {
    fn value(given: Option<&Self>) -> Value;
}

macro_rules! bind {
    ($($type:ty => $variant:ident),*) => {$(
        impl Bind for $type {
            fn value(given: Option<&Self>) -> Value {
                Value::$variant(given.map(ToOwned::to_owned))
            }
        }
    )*};
}

bind!(bool => Truth, i64 => Integer, str => Text, String => Text, [u8] => Bytes, Vec<u8> => Bytes);

impl<T: Bind + ?Sized> Bind for &T {
    fn value(given: Option<&Self>) -> Value {
        T::value(given.copied())
    }
}

impl<T: Bind> Bind for Option<T> {
    fn value(given: Option<&Self>) -> Value {
        T::value(given.and_then(Option::as_ref))
    }
}

pub trait Column: Sized + Send + 'static {
    fn read(value: Value) -> Option<Self>;
}

macro_rules! column {
    ($($type:ty => $variant:ident),*) => {$(
        impl Column for $type {
            fn read(value: Value) -> Option<Self> {
                if let Value::$variant(held) = value { held } else { None }
            }
        }
    )*};
}

column!(i64 => Integer, String => Text, Vec<u8> => Bytes);

impl Column for bool {
    fn read(value: Value) -> Option<Self> {
        if let Value::Truth(held) = value { held } else { i64::read(value).map(|number| number != 0) }
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::read(value).map(Some) }
    }
}

pub struct Row {
    pub(crate) names: Arc<[String]>,
    pub(crate) values: Vec<Value>,
}

impl Row {
    pub fn try_get<T: Column>(&self, name: &str) -> Result<T> {
        let place = self.names.iter().position(|known| known == name);
        read(place.map(|place| self.values[place].clone()), name)
    }
}

fn read<T: Column>(value: Option<Value>, name: &str) -> Result<T> {
    let value = value.ok_or_else(|| Error::ColumnNotFound(name.to_owned()))?;
    T::read(value).ok_or_else(|| Error::ColumnDecode {
        index: name.to_owned(),
        source: format!("it is no {}", std::any::type_name::<T>()).into(),
    })
}

pub trait FromRow: Sized + Send + 'static {
    fn from_row(row: Row) -> Result<Self>;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Column, $($rest: Column),*> FromRow for ($first, $($rest),*) {
            fn from_row(Row { names, values }: Row) -> Result<Self> {
                let mut columns = values.into_iter().zip(names.iter());
                Ok((next(&mut columns)?, $(next::<$rest>(&mut columns)?),*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

type Columns<'a> = std::iter::Zip<std::vec::IntoIter<Value>, std::slice::Iter<'a, String>>;

fn next<T: Column>(columns: &mut Columns) -> Result<T> {
    let (value, name) = columns.next().unzip();
    read(value, name.map_or("after the last", String::as_str))
}
