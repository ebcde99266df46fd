//! What a running build has said.

use parking_lot::Mutex;
use roost_api::image::{Level, Line};

use crate::e2b::time::now_ms;

pub const MAX_LINE: usize = 4096;
/// Of commands' output, where a line costs some more than its text.
const MAX_OUTPUT: usize = 4 << 20;
const LINE_COST: usize = 64;

#[derive(Default)]
pub struct Log(Mutex<(Vec<Line>, usize)>);

impl Log {
    pub fn say(&self, level: Level, text: impl ToString) {
        let (mut text, (lines, spent)) = (text.to_string(), &mut *self.0.lock());
        text.truncate(text.floor_char_boundary(MAX_LINE));
        if level == Level::Output {
            if *spent > MAX_OUTPUT {
                return;
            }
            *spent += text.len() + LINE_COST;
            if *spent > MAX_OUTPUT {
                text = format!("further output is left out, since a build may log {} MiB", MAX_OUTPUT >> 20);
            }
        }
        lines.push(Line { at: now_ms(), level, text });
    }

    pub fn lines(&self, after: usize, limit: usize) -> Vec<Line> {
        self.0.lock().0.iter().skip(after).take(limit).cloned().collect()
    }
}
