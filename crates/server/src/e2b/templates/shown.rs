//! Images and builds in E2B's shapes. One object serves every version of a route.

use roost_api::computer::{MIB, Shape};
use roost_api::image::Status;
use serde_json::{Value, json};

use crate::db::images::{Build, Details, Image};
use crate::e2b::AGENT_VERSION;
use crate::e2b::time::spell;

/// With the size of a computer whose image names none.
pub struct Shown(pub Shape);

impl Shown {
    pub fn template(&self, image: &Image) -> Value {
        let Some(newest) = image.builds.first() else { return Value::Null };
        let own = json!({
            "templateID": image.id,
            "public": image.is_public,
            "isDefault": false,
            "aliases": names(image),
            "names": names(image),
            "createdAt": spell(image.created_at),
            "updatedAt": spell(newest.updated_at),
            "createdBy": null,
            "lastSpawnedAt": image.used_at.map(spell),
            "spawnCount": image.uses,
            "buildCount": image.builds.len(),
            "buildStatus": newest.status,
        });
        self.with_build(own, image.tagged(None).unwrap_or(newest))
    }

    /// A stock image has no history to tell.
    pub fn stock(&self, name: &str) -> Value {
        let (id, name, details) = (uuid::Uuid::nil().to_string(), name.to_owned(), Details::default());
        let builds = vec![Build {
            id,
            image: name.clone(),
            status: Status::Ready,
            details,
            created_at: 0,
            updated_at: 0,
        }];
        let image = Image {
            id: name.clone(),
            name,
            is_public: true,
            created_at: 0,
            uses: 0,
            used_at: None,
            builds,
            tags: Vec::new(),
        };
        let mut template = self.template(&image);
        (template["isDefault"], template["builds"]) = (true.into(), json!([]));
        template["names"] = json!([image.name]);
        template
    }

    pub fn build(&self, image: &Image, build: &Build) -> Value {
        let (created, updated) = (spell(build.created_at), spell(build.updated_at));
        let own = json!({ "status": build.status, "createdAt": created, "updatedAt": updated, "tags": tags(image, build) });
        self.with_build(own, build)
    }

    fn with_build(&self, mut object: Value, build: &Build) -> Value {
        object["buildID"] = build.id.clone().into();
        object["cpuCount"] = build.details.cpus.unwrap_or(self.0.cpus).into();
        object["memoryMB"] = (build.details.memory.unwrap_or(self.0.memory) / MIB).into();
        object["diskSizeMB"] = (self.0.disk / MIB).into();
        object["envdVersion"] = AGENT_VERSION.into();
        object
    }
}

pub fn names(image: &Image) -> Vec<&str> {
    (image.name != image.id).then_some(&*image.name).into_iter().collect()
}

pub fn tags<'a>(image: &'a Image, build: &Build) -> Vec<&'a str> {
    image.tags.iter().filter(|tag| tag.build == build.id).map(|tag| &*tag.name).collect()
}
