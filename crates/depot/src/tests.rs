use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use futures_util::TryStreamExt;
use object_store::memory::InMemory;
use object_store::{ObjectMeta, ObjectStoreExt};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::sparse::BLOCK;

struct Rig {
    depot: Depot,
    store: Arc<InMemory>,
    folder: tempfile::TempDir,
    thing: Thing,
}

/// Bytes that do not compress, and are the same for one seed.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let key = aws_lc_rs::cipher::UnboundCipherKey::new(
        &aws_lc_rs::cipher::AES_128,
        &u128::from(seed).to_be_bytes(),
    );
    let counter = aws_lc_rs::cipher::EncryptionContext::Iv128([0; 16].into());
    let mut bytes = vec![0; length];
    aws_lc_rs::cipher::EncryptingKey::ctr(key.unwrap())
        .unwrap()
        .less_safe_encrypt(&mut bytes, counter)
        .unwrap();
    bytes
}

impl Rig {
    fn new() -> Self {
        let store = Arc::new(InMemory::new());
        let depot = Depot::on(store.clone(), "fleet", "made-up secret");
        Self { depot, store, folder: tempfile::tempdir().unwrap(), thing: Thing::Computer("one".into()) }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, at: u64, bytes: &[u8]) {
        let file = File::options().create(true).truncate(false).write(true).open(self.path(name)).unwrap();
        file.write_all_at(bytes, at).unwrap();
        // A test writes faster than the filesystem's clock ticks.
        file.set_modified(std::time::SystemTime::now()).unwrap();
    }

    fn bundle(&self, own: &[&str], shared: &[&str]) -> Bundle {
        let part = |name: &&str| {
            Part::new(name.to_string(), File::open(self.path(name)).unwrap(), *name == "memory").unwrap()
        };
        Bundle {
            own: own.iter().map(part).collect(),
            shared: shared.iter().map(part).collect(),
            ..Bundle::default()
        }
    }

    async fn upload(&self, fence: u64, accepted: Option<&str>) -> String {
        self.depot.upload(&self.thing, fence, accepted, &self.bundle(&["disk"], &[])).await.unwrap()
    }

    async fn fetch(&self, name: &str, with_memory: bool) -> Result<PathBuf> {
        let into = self.path(&roost_wire::random_hex::<8>());
        self.depot
            .fetch(&self.depot.manifest(&self.thing, name).await?, &into, with_memory)
            .await
            .map(|()| into)
    }

    async fn disk(&self, name: &str) -> Vec<u8> {
        fs::read(self.fetch(name, true).await.unwrap().join("disk")).unwrap()
    }

    async fn objects(&self) -> Vec<ObjectMeta> {
        self.store.list(None).try_collect().await.unwrap()
    }

    async fn stored(&self) -> u64 {
        self.objects().await.iter().map(|object| object.size).sum()
    }
}

#[tokio::test]
async fn only_changed_blocks_travel_and_holes_stay_holes() {
    let rig = Rig::new();
    rig.write("disk", 0, &noise(1, 20 << 20));
    rig.write("disk", 256 << 30, b"a marker at the far end");
    fs::write(rig.path("checkpoint"), noise(1, 20 << 20)).unwrap();
    rig.write("memory", 0, b"memory");
    let bundle = || rig.bundle(&["disk", "checkpoint", "memory"], &[]);
    let first = rig.depot.upload(&rig.thing, 0, None, &bundle()).await.unwrap();
    let before = rig.stored().await;
    assert!(before < 21 << 20, "a checkpoint shares its disk's blocks");

    rig.write("disk", 5 << 20, b"changed");
    let second = rig.depot.upload(&rig.thing, 0, Some(&first), &bundle()).await.unwrap();
    assert!(second > first && rig.stored().await - before < BLOCK + (16 << 10));
    rig.depot.prune(&rig.thing, &second).await.unwrap();

    let into = rig.fetch(&second, false).await.unwrap();
    let (disk, mut start, mut end) = (File::open(into.join("disk")).unwrap(), vec![0; 20 << 20], [0; 23]);
    disk.read_exact_at(&mut start, 0).and(disk.read_exact_at(&mut end, 256 << 30)).unwrap();
    let mut expected = noise(1, 20 << 20);
    assert!(fs::read(into.join("checkpoint")).unwrap() == expected && !into.join("memory").exists());
    expected[5 << 20..][..7].copy_from_slice(b"changed");
    assert!(start == expected && end == *b"a marker at the far end");
    assert!(disk.metadata().unwrap().blocks() * 512 < 21 << 20);
}

#[tokio::test]
async fn a_late_write_or_delete_does_not_harm_the_next_owner() {
    let rig = Rig::new();
    rig.write("disk", 0, &noise(1, 1 << 20));
    let shared = rig.upload(0, None).await;
    rig.write("disk", 0, b"the next owner's");
    let (current, expected) = (rig.upload(1, Some(&shared)).await, fs::read(rig.path("disk")).unwrap());

    rig.write("disk", 0, &noise(2, 1 << 20));
    let late = rig.upload(0, Some(&shared)).await;
    rig.depot.prune(&rig.thing, &shared).await.unwrap();
    assert!(late < current && rig.disk(&current).await == expected);

    rig.depot.prune(&rig.thing, &current).await.unwrap();
    assert!(rig.fetch(&late, true).await.is_err() && rig.disk(&current).await == expected);
}

#[tokio::test]
async fn the_newest_whole_upload_stands_in_only_for_one_that_is_gone() {
    let (rig, mut names) = (Rig::new(), Vec::new());
    for (fence, text) in [(0, b"dumped"), (5, b"copied"), (5, b"broken")] {
        rig.write("disk", 0, text);
        names.push(rig.upload(fence, None).await);
    }
    let chosen = async || rig.depot.accepted_or_newest(&rig.thing, &names[0]).await;
    assert_eq!(chosen().await.unwrap(), names[0]);

    rig.depot.prune(&rig.thing, &names[1]).await.unwrap();
    rig.depot.bucket.delete(&folder_of(&rig.thing), vec![format!("{}.0", names[2])]).await.unwrap();
    assert_eq!(rig.disk(&chosen().await.unwrap()).await, b"copied");
    assert!(rig.upload(1, Some(&names[1])).await > names[2], "under the restored database's fence");

    rig.depot.forget(&rig.thing).await.unwrap();
    assert!(chosen().await.unwrap_err().message.contains("no whole copy"));
}

#[tokio::test]
async fn a_lost_shared_file_is_sent_again() {
    let rig = Rig::new();
    rig.write("base", 0, b"base");
    let bundle = rig.bundle(&[], &["base"]);
    let first = rig.depot.upload(&rig.thing, 0, None, &bundle).await.unwrap();
    rig.depot.bucket.delete(&shared_folder("base"), vec![SHARED.into()]).await.unwrap();
    rig.depot.upload(&rig.thing, 0, Some(&first), &bundle).await.unwrap();
    rig.depot.fetch_shared("base", &rig.path("fetched")).await.unwrap();
}

#[tokio::test]
async fn a_file_that_changes_under_an_upload_is_not_stored() {
    let rig = Rig::new();
    rig.write("disk", 0, b"asleep");
    let bundle = rig.bundle(&["disk"], &[]);
    rig.write("disk", 0, b"awake!");
    let refusal = rig.depot.upload(&rig.thing, 0, None, &bundle).await.unwrap_err();
    assert!(refusal.message.contains("changed") && rig.objects().await.is_empty());
}

#[tokio::test]
async fn what_is_stored_is_unreadable_and_refused_if_damaged_or_newer() {
    let (rig, marker) = (Rig::new(), noise(7, 4096));
    rig.write("disk", 0, &marker);
    let name = rig.upload(0, None).await;
    for ObjectMeta { location, .. } in rig.objects().await {
        let sound = rig.store.get(&location).await.unwrap().bytes().await.unwrap();
        assert!(!sound.windows(16).any(|window| window == &marker[100..116]));
        let mut changed = sound.to_vec();
        changed[20] ^= 1;
        rig.store.put(&location, changed.clone().into()).await.unwrap();
        assert!(rig.fetch(&name, true).await.unwrap_err().message.contains("damaged"));
        if location.filename() == Some(&name) {
            changed[3] = 2;
            rig.store.put(&location, changed.into()).await.unwrap();
            let refusal = rig.depot.upload(&rig.thing, 0, Some(&name), &rig.bundle(&["disk"], &[])).await;
            assert!(refusal.unwrap_err().message.contains("has format 2") && rig.objects().await.len() == 2);
        }
        rig.store.put(&location, sound.into()).await.unwrap();
    }
    assert!(Depot::on(rig.store.clone(), "fleet", "another").collect().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_lost_pack_is_sent_again() {
    let rig = Rig::new();
    rig.write("disk", 0, b"files");
    let first = rig.upload(0, None).await;
    rig.depot.bucket.delete(&folder_of(&rig.thing), vec![format!("{first}.0")]).await.unwrap();
    assert_eq!(rig.disk(&rig.upload(0, Some(&first)).await).await, b"files");
}

#[tokio::test]
async fn a_shared_file_is_stored_once_and_goes_with_its_last_user() {
    let (rig, things) = (Rig::new(), [Thing::Computer("one".into()), Thing::Image("two".into())]);
    rig.write("base", 0, &noise(3, 1 << 20));
    for thing in &things {
        rig.depot.upload(thing, 0, None, &rig.bundle(&[], &["base"])).await.unwrap();
    }
    assert!(rig.stored().await < 1100 << 10);

    rig.depot.forget(&things[0]).await.unwrap();
    assert_eq!(rig.depot.collect().await.unwrap(), things[1..]);
    rig.depot.fetch_shared("base", &rig.path("fetched")).await.unwrap();
    assert!(fs::read(rig.path("fetched/base")).unwrap() == noise(3, 1 << 20));

    rig.depot.forget(&things[1]).await.unwrap();
    assert!(rig.depot.collect().await.unwrap().is_empty() && rig.objects().await.is_empty());
}

#[test]
fn an_archive_unpacks_whole_or_is_refused() {
    let rig = Rig::new();
    rig.write("disk", 3 * BLOCK + 5, &noise(4, 5000));
    rig.write("memory", 0, b"memory");
    rig.write("base", 0, b"base");
    let mut archive = Vec::new();
    for folder in ["machines/one", "machines/two"] {
        let mut writer = archive::Writer::new(&mut archive).unwrap();
        writer.add(folder, &rig.bundle(&["disk", "memory"], &["base"])).and(writer.finish()).unwrap();
    }
    archive::unpack(&archive[..], &rig.path("out")).unwrap();
    for (made, original) in [("machines/one/disk", "disk"), ("machines/two/disk", "disk"), ("base", "base")] {
        assert!(fs::read(rig.path("out").join(made)).unwrap() == fs::read(rig.path(original)).unwrap());
    }
    assert!(!rig.path("out/machines/one/memory").exists());

    let refusal = |bytes: &[u8]| archive::unpack(bytes, &rig.path("refused")).unwrap_err().message;
    let of = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    assert!(refusal(&archive[..archive.len() - 1]).contains("damaged") && refusal(b"").contains("damaged"));
    archive[2000] ^= 1;
    assert!(refusal(&archive).contains("damaged"));
    assert!(refusal(&of("{\"Start\":{\"format\":2}}\n")).contains("has format 2"));
    let escape = "{\"Start\":{\"format\":1}}\n{\"File\":{\"name\":\"../escaped\",\"length\":1}}\n";
    assert!(refusal(&of(escape)).contains("leads out") && !rig.path("escaped").exists());
}

#[test]
fn a_fleet_without_keys_or_a_bucket_is_told_so() {
    let (secret, interval) = (String::new(), std::time::Duration::ZERO);
    let settings = Settings { url: "s3://bucket".into(), aws: Default::default(), secret, interval };
    assert!(Depot::open(&settings).err().unwrap().message.contains("no AWS keys"));
    assert!(
        Depot::open(&Settings { url: "bucket".into(), ..settings }).err().unwrap().message.contains("S3")
    );
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() })]

    /// An upload is refused, accepted, or accepted without its node hearing of it.
    #[test]
    fn the_accepted_manifest_is_always_whole_and_the_bucket_stays_small(
        steps in prop::collection::vec((0..6 * BLOCK, 1..2 * BLOCK as usize, 0..4_u64, 0..3_u8), 1..10)
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let rig = Rig::new();
            rig.write("disk", 0, &noise(9, 8 * BLOCK as usize));
            let mut heard = rig.upload(0, None).await;
            let mut accepted = (heard.clone(), fs::read(rig.path("disk")).unwrap());
            for (at, length, seed, fate) in steps {
                rig.write("disk", at, &if seed == 0 { vec![0; length] } else { noise(seed, length) });
                let name = rig.upload(0, Some(&heard)).await;
                assert!(name > accepted.0);
                if fate > 0 {
                    accepted = (name.clone(), fs::read(rig.path("disk")).unwrap());
                }
                if fate > 1 {
                    rig.depot.prune(&rig.thing, &name).await.unwrap();
                    heard = name;
                    assert!(rig.stored().await < 3 * 8 * BLOCK);
                }
                assert!(rig.disk(&accepted.0).await == accepted.1);
            }
        });
    }
}
