//! A fleet under real Nomad, which loses its parts one by one while clients write to it.

mod rig;
mod writers;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use self::rig::Cluster;
use crate::support::eventually;

const COMPUTERS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillServer(&'static str),
    KillNode,
    CutNode,
    RestartPostgres,
    LoseBucket,
}

/// What the clients have had acknowledged.
#[derive(Default)]
struct Progress {
    counts: [AtomicUsize; 2 + COMPUTERS.len()],
    is_over: AtomicBool,
}

impl Progress {
    /// The first of a client's next writes may have been under way already.
    fn goes_on(&self, what: &str) {
        for (client, count) in self.counts.iter().enumerate() {
            let goal = count.load(SeqCst) + 2;
            eventually(&format!("client {client} writes {what}"), || {
                assert!(!self.is_over.load(SeqCst), "a client has failed");
                (count.load(SeqCst) >= goal).then_some(())
            });
        }
    }
}

/// Ends the run when its thread ends, as by a failed check.
struct Ending<'a>(&'a Progress);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

#[test]
#[ignore = "takes about ten minutes; run by scripts/soak"]
fn no_fault_loses_what_was_acknowledged_or_runs_a_computer_twice() {
    let seed: u64 = std::env::var("ROOST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let draw = |what: &str| {
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, format!("{seed} {what}").as_bytes());
        usize::from(hash.as_ref()[0])
    };
    // One of the two is the leader.
    let servers = ["server1", "server2"].map(Fault::KillServer);
    let mut faults = [Fault::KillNode, Fault::CutNode, Fault::RestartPostgres, Fault::LoseBucket].to_vec();
    faults.extend(servers);
    faults.sort_by_key(|fault| draw(&format!("{fault:?}")));
    println!("ROOST_SEED={seed} gives {faults:?}");

    let (cluster, progress) = (&Cluster::up(), &Progress::default());
    cluster.add_model();
    COMPUTERS.iter().for_each(|name| drop(cluster.roost(&["create", name])));
    std::thread::scope(|scope| {
        let [messages, notes, disks @ ..] = &progress.counts;
        let mut clients: Vec<Box<dyn FnOnce() + Send>> = vec![
            Box::new(|| writers::messages(cluster, progress, messages)),
            Box::new(|| writers::notes(cluster, progress, notes)),
            Box::new(|| writers::watch_for_twins(cluster, progress)),
        ];
        for (name, count) in COMPUTERS.into_iter().zip(disks) {
            clients.push(Box::new(move || writers::disk(cluster, progress, count, name)));
        }
        for client in clients {
            scope.spawn(move || {
                let _ending = Ending(progress);
                client();
            });
        }
        let _ending = Ending(progress);
        for fault in faults {
            cluster.settle(&COMPUTERS);
            let computer = COMPUTERS[draw(&format!("the victim of {fault:?}")) % COMPUTERS.len()];
            let began = std::time::Instant::now();
            inflict(cluster, progress, fault, computer);
            progress.goes_on(&format!("after {fault:?}"));
            println!("{fault:?} was over in {:.0?}", began.elapsed());
        }
    });
}

fn inflict(cluster: &Cluster, progress: &Progress, fault: Fault, computer: &str) {
    let without = |host: &str, harm, cure| {
        cluster.script(&[harm, host]);
        progress.goes_on(&format!("without {host}"));
        let elsewhere = cluster.whereabouts(computer)["node"].clone();
        assert_ne!(elsewhere, host);
        cluster.script(&[cure, host]);
    };
    let node = || cluster.whereabouts(computer)["node"].as_str().unwrap().to_owned();
    match fault {
        Fault::KillServer(server) => without(server, "kill", "boot"),
        Fault::KillNode => without(&node(), "kill", "boot"),
        Fault::CutNode => without(&node(), "cut", "mend"),
        Fault::RestartPostgres => {
            drop(cluster.script(&["run", "nomad", "job", "restart", "-yes", "postgres"]))
        }
        Fault::LoseBucket => {
            cluster.script(&["run", "nomad", "job", "stop", "-yes", "minio"]);
            std::thread::sleep(Duration::from_secs(60));
            cluster.script(&["run", "nomad", "job", "start", "-detach", "minio"]);
        }
    }
}
