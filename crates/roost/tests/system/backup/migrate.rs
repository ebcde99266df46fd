//! A single machine becomes a fleet.

use roost_memory::bucket::Minio;
use roost_outside::loopback::program;

use super::{furnish, furniture};
use crate::assistant::Talk;
use crate::support::Roost;
use crate::support::database::POSTGRES;
use crate::support::host::holds;
use crate::support::model::KEY;

#[test]
fn one_command_moves_a_machine_to_postgres_and_s3() {
    let mut roost = Roost::new("gvisor");
    let minio = Minio::start(&program("minio"), &roost.path("")).unwrap();
    (roost.database, roost.env) = (None, minio.variables());
    roost.configure("pool = 0\n[fleet]\nlisten = '127.0.0.1:0'");
    roost.up();
    let _model = roost.model(KEY);
    furnish(&roost);
    roost.ok("create a");
    let runs = roost.background("a", "sleep infinity");
    let before = furniture(&roost);

    let (database, used) = (POSTGRES.database().unwrap(), POSTGRES.database().unwrap());
    POSTGRES.psql(&used, "CREATE TABLE orders (id BIGINT)").unwrap();
    let migrate =
        |database: &str, bucket: &str| format!("migrate --database {database} --bucket s3://{bucket}");
    roost.run(&migrate(&used, "memories/fleet")).fails(&["is not empty", "orders"]);
    roost.run(&migrate(&format!("{database}_missing"), "memories/fleet")).fails(&["does not exist"]);
    roost.run(&migrate(&database, "missing/fleet")).fails(&["cannot use s3://missing/fleet"]);
    // None of those has ended the server.
    roost.ok("ls");

    roost.ok(&migrate(&database, "memories/fleet"));
    roost.wait();
    roost.up();
    assert_eq!(furniture(&roost), before);
    roost.sh("a", &runs);
    assert!(
        roost.json("memory status")["store"].as_str().unwrap().starts_with("s3://memories/fleet/memory/")
    );
    assert!(!holds(&roost.home.join("server/bucket"), "git bundle"));
    roost.run("memory store local").fails(&["a fleet keeps memory in S3"]);
    roost.run(&migrate(&database, "memories/other")).fails(&["in a fleet already"]);

    Talk(&roost, "assistant").chat("say Moved").ok();
    assert_ne!(
        POSTGRES.psql(&database, "SELECT COUNT(*) FROM entries WHERE body LIKE '%Moved%'").unwrap(),
        "0"
    );
}
