use crate::bucket::Bucket;
use crate::files::paths_in;
use crate::{Observation, ObservationKind, Observations, Observed, Retention, Search, Secrets};

fn said(text: impl Into<String>) -> Observation {
    Observation { text: text.into(), ..Observation::default() }
}

fn texts(found: Vec<Observed>) -> Vec<String> {
    found.into_iter().map(|one| one.observation.text).collect()
}

#[tokio::test]
async fn observations_are_read_in_order_from_the_bucket_alone() {
    let folder = tempfile::tempdir().unwrap();
    let observations = Observations::scratch(folder.path()).unwrap();
    let all: Vec<_> = (0..40).map(|number| format!("Événement \"{number}\"")).collect();
    for pair in all.chunks(2) {
        observations.append(said(&pair[0]));
        observations.append(Observation { kind: ObservationKind::Mail, ..said(&pair[1]) });
        observations.stored().await.unwrap();
    }
    assert_eq!(paths_in(&folder.path().join("bucket/observations")).len(), 5);

    std::fs::remove_dir_all(folder.path().join("observations")).unwrap();
    let observations = Observations::scratch(folder.path()).unwrap();
    let first = observations.read(0, 33).await.unwrap();
    assert_eq!(texts(observations.read(first[32].id, 100).await.unwrap()), all[33..]);
    assert_eq!(observations.get(first[7].id).await.unwrap(), first[7]);
    let search = Search {
        q: "ÉVÉNEMENT \"3".into(),
        kind: Some(ObservationKind::Mail),
        limit: Some(2),
        ..Search::default()
    };
    assert_eq!(texts(observations.search(&search).await.unwrap()), [&*all[39], &all[37]]);
    let earlier = Search { before: Some(first[32].id), ..search };
    assert_eq!(texts(observations.search(&earlier).await.unwrap()), [&*all[31], &all[3]]);
}

#[tokio::test]
async fn observations_expire_by_the_retention_in_the_bucket() {
    let folder = tempfile::tempdir().unwrap();
    Observations::scratch(folder.path()).unwrap().retain(Retention { days: 365 }).await.unwrap();
    let id = crate::observations::microseconds() - 100 * 86_400_000_000;
    let line = serde_json::to_vec(&Observed { id, observation: said("old") }).unwrap();
    let path = folder.path().join(format!("bucket/observations/{id}-{id}-00.jsonl.zst"));
    std::fs::write(&path, zstd::encode_all(&line[..], 1).unwrap()).unwrap();

    let observations = Observations::scratch(folder.path()).unwrap();
    assert_eq!(texts(observations.read(0, 9).await.unwrap()), ["old"]);
    observations.retain(Retention { days: 99 }).await.unwrap();
    assert!(!path.exists() && paths_in(&folder.path().join("observations")).is_empty());
    assert!(observations.retain(Retention { days: 0 }).await.is_err());
}

#[tokio::test]
async fn secrets_are_removed_and_other_text_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let known: Secrets = Box::new(|| Box::pin(async { Ok(vec!["open \"sésame\"".to_owned()]) }));
    let bucket = Bucket::directory(&folder.path().join("bucket")).unwrap();
    let observations = Observations::new(folder.path().join("own"), &bucket, known);
    let (random, kind) = ("Ab1".repeat(12), "PRIVATE KEY");
    let cases = [
        (r#"say open "sésame" or open \"sésame\""#.to_owned(), "say [secret] or [secret]"),
        (format!("KEY=sk-ant-{random} ghp_{random} roost_{random}"), "KEY=[secret] [secret] [secret]"),
        (format!("-H 'Authorization: Bearer {random}' x"), "-H 'Authorization: Bearer [secret]' x"),
        (r#"{"password": "two wörds", "a": 1}"#.into(), r#"{"password": "[secret]", "a": 1}"#),
        ("postgres://app:hunter2@db/x?token=abcd&y".into(), "postgres://app:[secret]@db/x?token=[secret]&y"),
        (format!("a -----BEGIN {kind}-----\n{random}\n-----END {kind}----- b"), "a [secret] b"),
        ("task-management-for-the-whole-team: the password was reset".into(), ""),
        ("https://example.com:8443/a@b, booking X7K2P9".into(), ""),
    ];
    cases.iter().for_each(|(text, _)| observations.append(said(text)));
    observations.append(said(format!("{} ghp_{random}{}", "é".repeat((32 << 10) - 8), " x".repeat(1 << 20))));
    let mut found = texts(observations.read(0, 99).await.unwrap());
    assert!(found.pop().is_some_and(|long| long.len() < 65 << 10 && long.contains(" [secret] ")));
    assert_eq!(
        found,
        cases
            .iter()
            .map(|(text, clean)| if clean.is_empty() { text.as_str() } else { clean })
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn a_newer_bucket_is_refused_untouched() {
    let (folder, memory) = super::scratch().await;
    let bucket = crate::bucket::Bucket::directory(&folder.path().join("bucket")).unwrap();
    assert_eq!(bucket.get("format").await.unwrap(), "1\n");
    memory.write(&[("note.md", "text")]).await;
    bucket.put("format", "2\n".into()).await.unwrap();
    let before = bucket.list("").await.unwrap();
    let observations = Observations::scratch(folder.path()).unwrap();
    let refusals = [
        memory.compact().await,
        crate::Memory::new(folder.path().join("other.git"), bucket.clone()).ready().await,
        observations.stored().await,
        observations.retain(crate::Retention { days: 1 }).await.map(drop),
    ];
    for refusal in refusals.map(Result::unwrap_err) {
        assert!(refusal.message.contains("has format 2, and this roost reads up to 1"), "{refusal}");
    }
    assert_eq!(bucket.list("").await.unwrap(), before);
}
