//! An alarm on a metric that is never emitted stays green for ever, so each one is provoked here.

use std::collections::BTreeSet;
use std::fs;

use aws_sdk_dynamodb::types::AttributeValue;
use blobsync_tests::gcs::{Fault, Fields, Method, StandIn};
use blobsync_tests::stack::{Function, Stack, root, template};
use blobsync_tests::waiting::eventually;
use serde_json::{Value, json};

const BUCKET: &str = "blobsync-dev";

/// A metric's name and the name of each dimension, with the value of `Outcome`.
type Series = (String, BTreeSet<String>);

fn series<'a>(name: &Value, dimensions: impl Iterator<Item = (&'a Value, &'a Value)>) -> Series {
    let dimensions = dimensions.map(|(name, value)| match name.as_str().unwrap() {
        "Outcome" => format!("Outcome={}", value.as_str().unwrap()),
        name => name.to_owned(),
    });
    (name.as_str().unwrap().into(), dimensions.collect())
}

fn resources_of_type(kind: &str) -> Vec<(String, Value)> {
    let template = template();
    let resources = template["Resources"].as_object().unwrap().iter();
    resources
        .filter(|(_, resource)| resource["Type"] == kind)
        .map(|(id, resource)| (id.clone(), resource["Properties"].clone()))
        .collect()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn watched_by_alarms() -> BTreeSet<Series> {
    let alarms = resources_of_type("AWS::CloudWatch::Alarm");
    let metrics = alarms.iter().flat_map(|(_, alarm)| {
        let terms = items(&alarm["Metrics"]).iter();
        terms
            .map(|term| &term["MetricStat"]["Metric"])
            .chain([alarm])
    });
    metrics
        .filter(|metric| is_ours(&metric["Namespace"]))
        .map(|metric| {
            let dimensions = items(&metric["Dimensions"]).iter();
            series(
                &metric["MetricName"],
                dimensions.map(|it| (&it["Name"], &it["Value"])),
            )
        })
        .collect()
}

fn on_the_dashboard() -> BTreeSet<Series> {
    let (_, dashboard) = resources_of_type("AWS::CloudWatch::Dashboard").remove(0);
    let body = dashboard["DashboardBody"]["Fn::Sub"].as_str().unwrap();
    let body: Value = serde_json::from_str(body).unwrap();
    items(&body["widgets"])
        .iter()
        .flat_map(|widget| items(&widget["properties"]["metrics"]))
        .filter(|metric| is_ours(&metric[0]))
        .map(|metric| {
            let dimensions = items(metric)[2..].chunks_exact(2);
            series(&metric[1], dimensions.map(|pair| (&pair[0], &pair[1])))
        })
        .collect()
}

fn is_ours(namespace: &Value) -> bool {
    namespace
        .as_str()
        .is_some_and(|name| !name.starts_with("AWS/"))
}

/// What the template's metric filters would extract from the functions' logs. No emulator runs
/// them.
fn emitted(stack: &Stack) -> BTreeSet<Series> {
    let filters = resources_of_type("AWS::Logs::MetricFilter");
    let field = |line: &Value, selector: &Value| {
        line[selector.as_str().unwrap().strip_prefix("$.").unwrap()].clone()
    };
    let mut found = BTreeSet::new();
    for function in Function::ALL {
        let group = json!({"Ref": format!("{function:?}Logs")});
        let lines = stack.log_events(function).into_iter();
        for line in lines.filter(|line| line["Stack"] == "blobsync-dev") {
            let mut matching = filters.iter().filter_map(|(_, filter)| {
                let metric = &filter["MetricTransformations"][0];
                let name = metric["MetricName"].as_str().unwrap();
                assert_eq!(filter["FilterPattern"], format!("{{ $.{name} = * }}"));
                assert_eq!(metric["MetricValue"], format!("$.{name}"));
                assert_eq!(metric["MetricNamespace"], "blobsync");
                (filter["LogGroupName"] == group && line[name].is_number()).then_some(metric)
            });
            let metric = matching
                .next()
                .unwrap_or_else(|| panic!("no filter takes {line}"));
            assert_eq!(matching.next(), None);
            let dimensions = items(&metric["Dimensions"]).iter();
            let dimensions: Vec<_> =
                (dimensions.map(|it| (it, field(&line, &it["Value"])))).collect();
            assert!(dimensions.iter().all(|(_, value)| value.is_string()));
            let dimensions = dimensions.iter().map(|(it, value)| (&it["Key"], value));
            found.insert(series(&metric["MetricName"], dimensions));
        }
    }
    found
}

async fn put(stack: &Stack, key: &str, changed_at: &str) {
    let change =
        json!({"key": key, "filename": "a", "content_type": "image/png", "changed_at": changed_at});
    stack.invoke(Function::UpdateHandler, &change).await.ok();
}

/// Gives the worker one message for the blob's first revision.
async fn work_on(stack: &Stack, key: &str) {
    let body = json!({"type": "SyncMetadata", "format": 1, "service_name": "google", "key": key, "revision": 1});
    let sample = fs::read(root().join("tests/events/sqs.json")).unwrap();
    let mut event: Value = serde_json::from_slice(&sample).unwrap();
    event["Records"][0]["body"] = body.to_string().into();
    stack.invoke(Function::SyncWorker, &event).await.unwrap();
}

/// Makes a pending record long overdue and sets one of its counts, in place of hours of waiting.
async fn age(stack: &Stack, key: &str, counter: &str, count: Value) {
    let id = AttributeValue::S(format!("google/{key}"));
    let read = stack.dynamodb().get_item().table_name(stack.table());
    let mut item = read.key("id", id).send().await.unwrap().item.unwrap();
    let mut record: Value = serde_json::from_str(item["record"].as_s().unwrap()).unwrap();
    record["progress"]["sent_at"] = "2020-01-01T00:00:00Z".into();
    record["progress"][counter] = count;
    item.insert("record".into(), AttributeValue::S(record.to_string()));
    item.insert("due".into(), AttributeValue::N("0".into()));
    let write = stack.dynamodb().put_item().table_name(stack.table());
    write.set_item(Some(item)).send().await.unwrap();
}

async fn provoke_every_outcome(stack: &Stack, gcs: &StandIn) {
    let (earlier, later) = ("2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z");
    for (key, status) in [
        ("raced", 412),
        ("rejected", 400),
        ("denied", 403),
        ("down", 503),
    ] {
        gcs.put(BUCKET, key, Fields::of_type("text/plain"));
        gcs.inject(Fault {
            key: Some(key.into()),
            method: Some(Method::Patch),
            times: Some(1),
            retry_after: (status == 503).then_some(3600),
            ..Fault::status(status)
        });
    }
    gcs.put(BUCKET, "wrong", Fields::of_type("text/plain"));
    gcs.put(BUCKET, "right", Fields::of_type("image/png"));
    put(stack, "absent", later).await;
    age(stack, "absent", "not_found", json!(4)).await;
    work_on(stack, "absent").await;
    for key in ["raced", "rejected", "denied", "down", "wrong", "right"] {
        put(stack, key, later).await;
        work_on(stack, key).await;
    }
    work_on(stack, "down").await;
    work_on(stack, "right").await;
    for (key, content_type) in [("guarded", "text/html"), ("skipped", "image/png")] {
        gcs.put(BUCKET, key, Fields::of_type(content_type));
        let check = json!({"op": "check", "key": key, "origin": "plan", "changed_at": later});
        stack.invoke(Function::UpdateHandler, &check).await.unwrap();
        work_on(stack, key).await;
    }

    put(stack, "right", later).await;
    put(stack, "right", earlier).await;
    put(stack, "right", "not a time").await;
    let delete = json!({"op": "delete", "key": "right"});
    stack
        .invoke(Function::UpdateHandler, &delete)
        .await
        .unwrap();
    age(stack, "absent", "attempts", json!("unreadable")).await;
    put(stack, "absent", later).await;

    for (key, sweeps) in [("lost", 0), ("hopeless", 5)] {
        put(stack, key, later).await;
        age(stack, key, "sweeps", json!(sweeps)).await;
    }
    stack.invoke(Function::Sweeper, &json!({})).await.unwrap();
}

/// Needs the record of `absent` to be unreadable.
async fn provoke_every_notification(stack: &Stack, gcs: &StandIn) {
    let key = "report/page";
    gcs.put(BUCKET, key, Fields::of_type("text/html"));
    let envelope = gcs.envelope(BUCKET, key);
    stack.push(&envelope).await;
    work_on(stack, key).await;
    for (attribute, value) in [
        ("objectId", key),
        ("objectId", "absent"),
        ("objectId", ""),
        ("objectGeneration", "1"),
        ("eventType", "OBJECT_DELETE"),
        ("bucketId", "another"),
    ] {
        let mut envelope = envelope.clone();
        envelope["message"]["attributes"][attribute] = value.into();
        stack.push(&envelope).await;
    }
    let token = stack.token_with("email_verified", json!(false)).await;
    stack.push_with(Some(&token), envelope.to_string()).await;
}

#[tokio::test]
async fn the_dashboard_shows_exactly_the_metrics_that_are_emitted_and_alarms_use_no_other() {
    let gcs = StandIn::start(&[BUCKET]);
    let builder = Stack::builder().rules(&root().join("tests/cases/watch-rules.toml"));
    let stack = builder.storage(gcs.url()).start().await;
    stack.set_delivery(false).await;
    provoke_every_outcome(&stack, &gcs).await;
    provoke_every_notification(&stack, &gcs).await;

    let (shown, watched) = (on_the_dashboard(), watched_by_alarms());
    // The scheduled sweep may have got there first, and not have logged its metrics yet.
    eventually("every metric", async || emitted(&stack).is_superset(&shown)).await;
    let emitted = emitted(&stack);
    let differing: Vec<_> = emitted.symmetric_difference(&shown).collect();
    assert!(differing.is_empty(), "{differing:?}");
    assert!(
        !watched.is_empty() && watched.is_subset(&emitted),
        "{watched:?}"
    );
}

#[test]
fn every_alarm_has_an_entry_in_the_runbook() {
    let runbook = fs::read_to_string(root().join("docs/runbook.md")).unwrap();
    let alarms = resources_of_type("AWS::CloudWatch::Alarm");
    assert!(!alarms.is_empty());
    for (id, _) in alarms {
        let heading = format!("\n### {}\n", id.trim_end_matches("Alarm"));
        assert!(runbook.contains(&heading), "{id}");
    }
}

/// No emulator evaluates this: see "Alarm warm-up periods" in CloudWatch's user guide.
#[test]
fn a_stopped_sweeper_raises_an_alarm_and_one_that_has_yet_to_start_does_not() {
    let mut alarms = resources_of_type("AWS::CloudWatch::Alarm");
    alarms.retain(|(_, alarm)| alarm["TreatMissingData"] == "breaching");
    assert!(alarms.iter().any(|(id, _)| id == "OldestPendingAlarm"));
    for (id, alarm) in alarms {
        let minutes = alarm["WarmUpConfiguration"]["WarmUpPeriodDurationInMinutes"].as_u64();
        let period = alarm["Period"].as_u64().unwrap();
        assert!(minutes.is_some_and(|it| it * 60 > period), "{id}");
    }
}
