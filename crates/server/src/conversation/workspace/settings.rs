//! What a user saves for all of their tasks: set-ups, and who commits are by.

use roost_api::conversation::{Author, Conversation, Environment, Setup};
use roost_wire::{Error, Kind, Result};

use crate::App;
use crate::db::User;

/// Both are part of a command, and Linux takes 128 KiB in one of its words.
const MAX_SETUP: usize = 64 << 10;
const MAX_ENVIRONMENTS: usize = 200;

impl App {
    pub async fn environment(&self, user: &User, name: &str) -> Result<Environment> {
        let found =
            self.db.environments(user).await?.into_iter().find(|environment| environment.name == name);
        found.ok_or_else(|| {
            Error::not_found(format_args!(
                "there is no environment named {:?}",
                crate::conversation::one_line(name)
            ))
            .hint("`roost environment ls` lists them")
        })
    }

    /// A conversation goes on without an environment that has since been removed.
    pub(in crate::conversation) async fn setup_of(
        &self,
        user: &User,
        conversation: &Conversation,
    ) -> Result<Setup> {
        let Some(name) = &conversation.environment else { return Ok(Setup::default()) };
        match self.environment(user, name).await {
            Err(gone) if gone.kind == Kind::NotFound => Ok(Setup::default()),
            found => found.map(|Environment { script, variables, .. }| Setup { script, variables }),
        }
    }

    pub async fn set_environment(&self, user: &User, name: String, setup: Setup) -> Result<Environment> {
        roost_api::check_name("environment", &name)?;
        let Setup { script, variables } = setup;
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        };
        if let Some(wrong) = variables.keys().find(|name| !is_name(name)) {
            return Err(Error::invalid(format_args!(
                "{:?} is not a variable's name",
                crate::conversation::one_line(wrong)
            ))
            .hint("use letters, digits and underscores, as in `NODE_ENV`"));
        }
        let texts = || variables.iter().flat_map(|(name, value)| [name, value]).chain([&script]);
        if texts().map(String::len).sum::<usize>() > MAX_SETUP || texts().any(|text| text.contains('\0')) {
            return Err(Error::invalid("a script and its variables are text of up to 64 KiB together"));
        }
        if self.db.environments(user).await?.iter().filter(|other| other.name != name).count()
            >= MAX_ENVIRONMENTS
        {
            return Err(Error::conflict(format_args!("a user may have {MAX_ENVIRONMENTS} environments"))
                .hint("remove one with `roost environment rm`"));
        }
        let environment = Environment { name, script: script.replace("\r\n", "\n"), variables };
        self.db.set_environment(user, &environment).await.map(|()| environment)
    }

    pub async fn set_author(&self, user: &User, Author { name, email }: Author) -> Result<Author> {
        let author = Author { name: name.trim().to_owned(), email: email.trim().to_owned() };
        let is_plain = |text: &str| {
            (1..=200).contains(&text.len())
                && !text.contains(|c: char| c.is_control() || c == '<' || c == '>')
        };
        if !is_plain(&author.name) || !is_plain(&author.email) || !author.email.contains('@') {
            return Err(Error::invalid(
                "an identity is a name and an email address, each one line without `<` or `>`",
            ));
        }
        self.db.set_author(user, &author).await.map(|()| author)
    }
}
