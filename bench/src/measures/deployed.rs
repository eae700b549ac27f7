//! The commands that call a deployment: `import` and `status`.

use crate::command::EXPORT;
use crate::lab::Lab;
use crate::report::Report;
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::stand_ins::{gateway, tls};
use crate::workload::Custom;
use blobsync_core::model::record::State;
use blobsync_tests::loopback::Server;
use jiff::Timestamp;
use std::io;
use std::process::Command;

/// Measures `blobsync import` on a small export and a large one.
pub async fn import(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let api = api(lab).await?;
    for count in [100, 20_000].repeat(3) {
        lab.reset(Latency::TYPICAL);
        let blobs = lab.new_blobs(count, Custom::OneKey);
        lab.export(&blobs)?;
        let arguments = ["import", EXPORT, "--as-of", &Timestamp::now().to_string()];
        let finished = lab.finish(blobsync(lab, &api, &arguments), 0).await?;
        lab.check_records(&blobs, State::Pending);
        assert_eq!(lab.aws.lock().queues.count(), count);
        report.add_finished(&format!("import.{count}"), &finished);
    }
    Ok(())
}

/// Measures `blobsync status`, overall and for one blob, with few and with many blobs pending.
pub async fn status(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let api = api(lab).await?;
    for count in [10, 100_000] {
        lab.reset(Latency::TYPICAL);
        let blobs = lab.upload(count, Custom::OneKey);
        lab.record(&blobs, Timestamp::now());
        for (name, arguments, status) in [
            ("overview", vec!["status", "--json"], 0),
            ("one_blob", vec!["status", "--json", &blobs[0].key], 1),
        ] {
            for _ in 0..3 {
                let finished = lab.finish(blobsync(lab, &api, &arguments), status).await?;
                let output = lab.output()?;
                assert!(output.contains(r#""state":"pending""#), "{output}");
                report.add_finished(&format!("status.{count}_pending.{name}"), &finished);
            }
        }
    }
    Ok(())
}

async fn api(lab: &Lab) -> io::Result<Server> {
    let update_handler = lab.function("update-handler").await;
    let worker = gateway::invoke_route(lab.function("sync-worker").await);
    let aws_and_worker = tls::serve(lab.aws.routes().merge(worker), &lab.folders.scratch)?;
    let mut admin_handler = lab.program("admin-handler");
    admin_handler
        .env("AWS_ENDPOINT_URL", aws_and_worker)
        .env("BLOBSYNC_SCAN_STATE_MACHINE", "unused")
        .env("BLOBSYNC_WORKER_FUNCTION", "sync-worker");
    let admin_handler = Function::start(admin_handler).await;
    Server::start(0, gateway::routes(update_handler, admin_handler))
}

fn blobsync(lab: &Lab, api: &Server, arguments: &[&str]) -> Command {
    let mut command = lab.blobsync(arguments);
    command.env("BLOBSYNC_URL", api.url());
    command
}
