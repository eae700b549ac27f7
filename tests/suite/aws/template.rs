//! What a new stack gets, and what an upgraded one keeps.

use super::change;
use blobsync_tests::gcs::StandIn;
use blobsync_tests::stack::{Builder, Function, Stack, template};
use blobsync_tests::waiting::eventually;
use serde_json::{Value, json};

async fn start(builder: Builder) -> (Stack, StandIn) {
    let gcs = StandIn::start(&[]);
    (builder.storage(gcs.url()).start().await, gcs)
}

async fn events_api(stack: &Stack, action: &str, body: Value) -> Value {
    let request = stack.action(&format!("AWSEvents.{action}"), &body);
    stack.as_root("events", request).await.json().await.unwrap()
}

/// The buses on which the stack listens for changes.
async fn buses_with_the_rule(stack: &Stack) -> Vec<String> {
    let mut found = Vec::new();
    let buses = events_api(stack, "ListEventBuses", json!({})).await;
    for bus in buses["EventBuses"].as_array().unwrap() {
        let rules = events_api(stack, "ListRules", json!({"EventBusName": bus["Name"]})).await;
        if rules.to_string().contains("Blob Changed") {
            found.push(bus["Name"].as_str().unwrap().to_owned());
        }
    }
    found
}

async fn caller_policy(stack: &Stack) -> String {
    let form = [
        ("Version", "2010-05-08"),
        ("Action", "GetPolicyVersion"),
        ("PolicyArn", stack.resource("CallerPolicy")),
        ("VersionId", "v1"),
    ];
    let request = stack.http().post(&stack.exports()["AWS_ENDPOINT_URL"]);
    let answer = stack.as_root("iam", request.form(&form)).await;
    let answer = answer.text().await.unwrap();
    let decoded = percent_encoding::percent_decode_str(&answer).decode_utf8();
    decoded.unwrap().replace("&quot;", "\"")
}

async fn listens_only_on(bus: &str, builder: Builder) {
    let (stack, _gcs) = start(builder).await;
    assert_eq!(buses_with_the_rule(&stack).await, [bus]);
    assert_eq!(stack.exports()["BLOBSYNC_EVENT_BUS"], bus);
    let policy = caller_policy(&stack).await;
    assert!(policy.contains(&format!(":event-bus/{bus}\"")), "{policy}");

    let mut change = change("a");
    change["changed_at"] = "2026-01-01T00:00:00Z".into();
    stack.put_event(&change).await;
    let has_arrived = async || (stack.logs(Function::UpdateHandler)).contains("change accepted");
    eventually("the event", has_arrived).await;
}

#[tokio::test]
async fn a_new_stack_has_a_bus_of_its_own() {
    listens_only_on("blobsync-dev-changes", Stack::builder()).await;
}

/// `default` was the parameter's default, and `sam deploy` keeps a stack's previous values.
#[tokio::test]
async fn a_stack_that_names_a_bus_keeps_it() {
    let builder = Stack::builder().parameter("EventBusName", "default");
    listens_only_on("default", builder).await;
}

#[tokio::test]
async fn the_numbers_of_workers_and_the_size_of_a_bulk_batch_are_parameters() {
    let builder = Stack::builder().parameter("LiveWorkers", "3");
    let builder = (builder.parameter("BulkWorkers", "4")).parameter("BulkRate", "2000");
    let (stack, _gcs) = start(builder).await;
    for (mapping, workers, batch) in [
        ("SyncWorkerLive", "3", "10"),
        ("BulkWorkerQueue", "4", "2000"),
    ] {
        let endpoint = &stack.exports()["AWS_ENDPOINT_URL"];
        let id = stack.resource(mapping);
        let url = format!("{endpoint}/2015-03-31/event-source-mappings/{id}");
        let answer = stack.as_root("lambda", stack.http().get(url)).await;
        let answer: Value = answer.json().await.unwrap();
        // The emulator leaves a parameter's number as text.
        let most = answer["ScalingConfig"]["MaximumConcurrency"].to_string();
        assert_eq!(most.trim_matches('"'), workers);
        assert_eq!(answer["BatchSize"].to_string().trim_matches('"'), batch);
    }
}

/// `sam deploy` keeps a stack's values, so any other parameter would stop an upgrade.
#[test]
fn only_the_services_have_no_default() {
    let template = template();
    let parameters = template["Parameters"].as_object().unwrap().iter();
    let required = parameters.filter(|(_, parameter)| parameter["Default"].is_null());
    let names: Vec<_> = required.map(|(name, _)| name).collect();
    assert_eq!(names, ["Services"]);
}

/// The emulator checks none of this. API Gateway refuses settings for a route that does not exist,
/// and a deployment never deletes any.
#[test]
fn the_stage_names_each_permanent_route_and_leaves_its_default_throttle_to_notifications() {
    let resources = template()["Resources"].take();
    let (stage, mut on_the_default) = (&resources["ApiStage"], Vec::new());
    let mut settings = stage["Properties"]["RouteSettings"].clone();
    let settings = settings.as_object_mut().unwrap();
    for (id, route) in resources.as_object().unwrap() {
        let Some(key) = route["Properties"]["RouteKey"].as_str() else {
            continue;
        };
        if settings.remove(key).is_some() {
            let made_first = stage["DependsOn"].as_array().unwrap();
            assert!(made_first.contains(&json!(id)), "{key}");
            assert!(route["Condition"].is_null(), "{key}");
        } else {
            on_the_default.push(key);
        }
    }
    assert!(settings.is_empty(), "{settings:?}");
    assert_eq!(on_the_default, ["POST /notifications"]);
}

/// Checked in the template, since the local stack replaces the issuer with its own.
#[test]
fn notifications_need_a_token_from_google() {
    let authorizer = &template()["Resources"]["NotificationsAuthorizer"]["Properties"];
    let issuer = &authorizer["JwtConfiguration"]["Issuer"];
    assert_eq!(issuer, "https://accounts.google.com");
}

/// Another run takes over a scan that has made no progress for 15 minutes.
#[test]
fn a_scans_step_ends_before_its_retry_and_its_run_is_never_taken_for_dead() {
    let resources = template()["Resources"].take();
    let states = &resources["ScanStateMachine"]["Properties"]["Definition"]["States"];
    let [function, step, backoff, pause] = [
        &resources["Scanner"]["Properties"]["Timeout"],
        &states["Step"]["TimeoutSeconds"],
        &states["Step"]["Retry"][0]["MaxDelaySeconds"],
        &states["Pause"]["Seconds"],
    ]
    .map(|seconds| seconds.as_u64().unwrap());
    assert!(function < step);
    assert!(step + backoff.max(pause) < 15 * 60);
}
