//! What computers take from the host. It is read there, so no guest is woken or believed.

use roost_api::node::Usage;
use roost_wire::Result;

use crate::computer::State;
use crate::jail::Cgroup;
use crate::service::Node;
use crate::{blocking, files};

impl Node {
    pub(crate) async fn usage(&self, ids: Vec<String>) -> Result<Vec<Usage>> {
        let running = |id: String| {
            let computer = self.find(&id).ok().filter(|computer| computer.state() == State::Running)?;
            Some((id, computer.folder))
        };
        let running: Vec<_> = ids.into_iter().filter_map(running).collect();
        let measure = |(id, folder): (String, crate::folder::Folder)| {
            let (memory, cache) = Cgroup::memory(folder.path());
            Usage {
                id,
                cpu_ms: Cgroup::cpu_ms(folder.path()),
                memory,
                cache,
                disk: files::allocated(&folder.disk()),
            }
        };
        blocking(move || Ok(running.into_iter().map(measure).collect())).await
    }
}
