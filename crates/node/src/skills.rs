//! Skills: folders with a `SKILL.md`, which every computer gets on one read-only disk when it boots.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roost_api::conversation::{MAX_SKILL, SKILLS, Skill, SkillSource};
use roost_wire::channel::{Message, Receiver};
use roost_wire::{Context, Error, Result, archive};

use crate::host::Host;
use crate::service::Node;
use crate::{blocking, files};

const MAX_SKILLS: usize = 200;

/// Reads the description from the front matter, on its own line or on the indented ones below.
fn description(folder: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    files::open_regular(&folder.join("SKILL.md"))?.take(64 << 10).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.lines().map(str::trim_end);
    let has_matter = lines.next() == Some("---");
    let mut matter = lines.take_while(|line| has_matter && *line != "---");
    let first = matter.find_map(|line| line.strip_prefix("description:"));
    let first = first.ok_or_else(|| Error::invalid("its front matter has no description"))?.trim();
    let rest = matter.take_while(|line| line.starts_with(' ')).map(str::trim);
    let whole: Vec<_> =
        [first].into_iter().filter(|first| !first.starts_with(['>', '|'])).chain(rest).collect();
    Ok(whole.join(" ").trim_matches(['"', '\'', ' ']).chars().take(1024).collect())
}

impl Host {
    pub fn added_skills(&self) -> PathBuf {
        self.config.root.join("skills")
    }

    /// Of two with one name, the operator's counts.
    fn skills(&self) -> BTreeMap<String, (Skill, PathBuf)> {
        let shelves =
            [(self.added_skills(), SkillSource::User), (self.config.skills.clone(), SkillSource::Operator)];
        let mut all = BTreeMap::new();
        for (shelf, source) in shelves {
            for name in files::list(&shelf).into_iter().filter(|name| !name.starts_with('.')) {
                let Ok(description) = description(&shelf.join(&name)) else { continue };
                all.insert(
                    name.clone(),
                    (Skill { name: name.clone(), description, source }, shelf.join(name)),
                );
            }
        }
        all
    }

    /// Without skills there is no disk.
    pub fn skills_disk(&self) -> Result<Option<String>> {
        let _shelving = self.shelving.lock();
        let folders: Vec<_> = self.skills().into_iter().map(|(name, (_, folder))| (name, folder)).collect();
        (!folders.is_empty()).then(|| self.pack_folders("skills", SKILLS, &folders)).transpose()
    }

    /// Without an archive, removes it.
    fn shelve(&self, name: &str, archive: Option<Vec<u8>>) -> Result<Skill> {
        roost_api::check_name("skill", name)?;
        let _shelving = self.shelving.lock();
        let (shelf, mut known) = (self.added_skills(), self.skills());
        let old = known.remove(name).map(|(skill, _)| skill);
        if old.as_ref().is_some_and(|old| old.source == SkillSource::Operator) {
            return Err(Error::conflict(format_args!("the skill {name} is the operator's"))
                .hint(format_args!("change it in {}", self.config.skills.display())));
        }
        let Some(archive) = archive else {
            let old = old.ok_or_else(|| Error::not_found(format_args!("there is no skill named {name}")))?;
            return files::remove(&shelf.join(name)).map(|()| old);
        };
        if known.len() >= MAX_SKILLS {
            return Err(Error::invalid(format_args!("there may be {MAX_SKILLS} skills")));
        }
        let draft = shelf.join(".draft");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&shelf)?;
        files::remove(&draft)?;
        let description = archive::unpack(&archive[..], &draft)
            .and_then(|()| description(&draft))
            .map_err(|error| Error::invalid(error.message.replace(&format!("{}/", draft.display()), "")))
            .context(format_args!("{name} is not a skill"))
            .hint("a skill is a folder with a SKILL.md, whose front matter has a name and a description")?;
        rustix::fs::syncfs(fs::File::open(&draft)?)?;
        files::remove(&shelf.join(name))?;
        fs::rename(draft, shelf.join(name))?;
        files::sync_parent(&shelf.join(name))?;
        Ok(Skill { name: name.to_owned(), description, source: SkillSource::User })
    }
}

impl Node {
    pub(crate) async fn skills(&self) -> Result<Vec<Skill>> {
        self.restock().await?;
        let host = Arc::clone(&self.host);
        blocking(move || Ok(host.skills().into_values().map(|(skill, _)| skill).collect())).await
    }

    pub(crate) async fn set_skill(&self, name: String, size: usize, from: &mut Receiver) -> Result<Skill> {
        let mut archive = Vec::new();
        while archive.len() < size.min(MAX_SKILL) {
            let Some(Message::Data(_, bytes)) = from.next().await? else {
                return Err(Error::invalid("it was cut short"));
            };
            archive.extend(bytes);
        }
        self.change_skill(name, Some(archive)).await
    }

    pub(crate) async fn change_skill(&self, name: String, archive: Option<Vec<u8>>) -> Result<Skill> {
        let host = Arc::clone(&self.host);
        let change = move || {
            let (is_added, skill) = (archive.is_some(), host.shelve(&name, archive)?);
            match host.skills_disk() {
                // It would keep every computer from booting.
                Err(error) if is_added => host.shelve(&name, None).and(Err(error)),
                _ => Ok(skill),
            }
        };
        let skill = blocking(change).await?;
        self.restock().await.map(|()| skill)
    }

    /// A template holds its drives, so new skills need new templates and a new pool.
    pub(crate) async fn restock(&self) -> Result<()> {
        let host = Arc::clone(&self.host);
        if self.templates.expect_skills(blocking(move || host.skills_disk()).await?) {
            self.drain_pools().await;
        }
        Ok(())
    }
}
