//! `COPY` and `ADD`.

use std::path::Path;

use parse_dockerfile::{self as syntax, Flag};
use roost_api::image::{Action, Copied, Source, Stage, expand, expand_text};
use roost_wire::{Context, Result};

use super::{Inherited, Reader, unsupported, value};

impl Reader<'_> {
    pub(super) fn copy(
        &mut self,
        verb: &str,
        flags: &[Flag],
        given: &[syntax::Source],
        target: &str,
        state: &Inherited,
    ) -> Result<(String, Action)> {
        let (mut stage, mut owner, mut mode) = (None, None, None);
        for flag in flags {
            match &*flag.name.value {
                "from" => stage = Some(self.stage_for(expand(value(flag), &state.variables)?)),
                "chown" => owner = Some(value(flag).to_owned()),
                "chmod" => mode = Some(expand(value(flag), &state.variables)?),
                "link" => {}
                other => return Err(unsupported(&format!("{verb} --{other}"))),
            }
        }
        let (mut title, mut sources, mut files) = (verb.to_owned(), Vec::new(), Vec::new());
        for source in given {
            match (source, stage) {
                (syntax::Source::Path(path), Some(stage)) => {
                    sources.push(Copied::Stage { stage, path: path.value.to_string() })
                }
                (syntax::Source::Path(path), None) => {
                    let path = expand(&path.value, &state.variables)?;
                    if verb == "ADD" && (path.contains("://") || path.starts_with("git@")) {
                        return Err(unsupported("ADD from a URL").hint("download it in a RUN step"));
                    }
                    for found in self.context.find(&path).context(format_args!("{verb} {path}"))? {
                        if verb == "ADD" && is_tar(&found)? {
                            sources.push(self.context.archive(found)?)
                        } else {
                            files.push(found)
                        }
                    }
                }
                (syntax::Source::HereDoc(document), _) if !target.ends_with('/') => {
                    let text = &document.value;
                    sources.push(self.context.text(if document.expand {
                        expand_text(text, &state.variables)?
                    } else {
                        text.to_string()
                    })?);
                }
                _ => {
                    return Err(
                        unsupported("a here-document that is copied into a folder").hint("name the file")
                    );
                }
            }
            title += &if let syntax::Source::Path(path) = source {
                format!(" {}", path.value)
            } else {
                " <<".into()
            };
        }
        if !files.is_empty() {
            sources.push(self.context.files(&files)?);
        }
        Ok((format!("{title} {target}"), Action::Copy { sources, target: target.to_owned(), owner, mode }))
    }

    /// An image that is copied from becomes a stage without steps.
    fn stage_for(&mut self, reference: String) -> usize {
        let known = self
            .named(&reference)
            .or(reference.parse().ok().and_then(|number: usize| self.declared.get(number)));
        known.map(|(_, number, _)| *number).unwrap_or_else(|| {
            self.stages.push(Stage { from: Source::Either { reference, login: None }, steps: Vec::new() });
            self.stages.len() - 1
        })
    }
}

/// Whether `ADD` unpacks it.
fn is_tar(path: &Path) -> Result<bool> {
    let ends =
        |endings: &[&str]| path.is_file() && endings.iter().any(|end| path.to_string_lossy().ends_with(end));
    if ends(&[".tar.xz", ".txz", ".tar.bz2", ".tbz2"]) {
        return Err(unsupported("ADD of a tar in xz or bzip2").hint("COPY it, and unpack it in a RUN step"));
    }
    Ok(ends(&[".tar", ".tar.gz", ".tgz", ".tar.zst"]))
}
