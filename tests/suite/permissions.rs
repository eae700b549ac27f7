//! The template's IAM policies, as the emulator enforces them. The other end-to-end tests run under
//! the same policies, and so show that each function has enough.

use std::collections::BTreeSet;

use aws_credential_types::Credentials;
use blobsync_tests::gcs::StandIn;
use blobsync_tests::stack::Function::{
    AdminHandler, FailureHandler, Scanner, Sweeper, SyncWorker, UpdateHandler,
};
use blobsync_tests::stack::{Function, Queue, Stack, template};
use blobsync_tests::waiting::eventually;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

const RECORD_KEEPERS: &[Function] = &[UpdateHandler, SyncWorker, Scanner, Sweeper, AdminHandler];
/// The functions that have the worker's role, which Google trusts.
const WORKERS: &[Function] = &[SyncWorker, Scanner];

/// A request, and the only functions that may make it.
struct Probe {
    service: &'static str,
    action: &'static str,
    body: Value,
    allowed: &'static [Function],
}

impl Probe {
    fn request(&self, stack: &Stack) -> RequestBuilder {
        let prefix = match self.service {
            "dynamodb" => "DynamoDB_20120810",
            "sqs" => "AmazonSQS",
            "states" => "AWSStepFunctions",
            other => other,
        };
        stack.action(&format!("{prefix}.{}", self.action), &self.body)
    }
}

fn probe(
    service: &'static str,
    action: &'static str,
    body: Value,
    allowed: &'static [Function],
) -> Probe {
    Probe {
        service,
        action,
        body,
        allowed,
    }
}

fn table_probes(table: &str) -> Vec<Probe> {
    let key = json!({"id": {"S": "probe"}});
    let item = json!({"TableName": table, "Key": key});
    let query = |index: Option<&str>, name: &str| {
        let mut query = json!({
            "TableName": table,
            "KeyConditionExpression": format!("{name} = :value"),
            "ExpressionAttributeValues": {":value": {"S": "probe"}},
        });
        if let Some(index) = index {
            query["IndexName"] = index.into();
        }
        query
    };
    let read = |table: &str| json!({"RequestItems": {table: {"Keys": [key]}}});
    let probe = |action, body, allowed| probe("dynamodb", action, body, allowed);
    vec![
        probe("BatchGetItem", read(table), RECORD_KEEPERS),
        probe("BatchGetItem", read("another-table"), &[]),
        probe(
            "PutItem",
            json!({"TableName": table, "Item": key}),
            RECORD_KEEPERS,
        ),
        probe(
            "PutItem",
            json!({"TableName": "another-table", "Item": key}),
            &[],
        ),
        probe(
            "Query",
            query(Some("by-listing"), "listing"),
            &[Sweeper, AdminHandler],
        ),
        probe("Query", query(None, "id"), &[]),
        probe("Scan", json!({"TableName": table}), &[]),
        probe("UpdateItem", item.clone(), &[]),
        probe("DeleteItem", item, &[]),
        probe("DeleteTable", json!({"TableName": table}), &[]),
    ]
}

fn queue_probes(stack: &Stack, queue: Queue) -> Vec<Probe> {
    let [send, receive, delay, measure]: [&'static [Function]; 4] = match queue {
        Queue::Live => [RECORD_KEEPERS, WORKERS, WORKERS, RECORD_KEEPERS],
        Queue::Bulk => [
            RECORD_KEEPERS,
            WORKERS,
            WORKERS,
            &[SyncWorker, Scanner, Sweeper, AdminHandler],
        ],
        Queue::DeadLetter => [&[], &[AdminHandler], &[AdminHandler], &[AdminHandler]],
        Queue::Failure => [&[UpdateHandler, FailureHandler], &[], &[], &[AdminHandler]],
    };
    let probe = |action, mut body: Value, allowed| {
        body["QueueUrl"] = stack.queue_url(queue).into();
        probe("sqs", action, body, allowed)
    };
    let delayed = json!({"Id": "0", "ReceiptHandle": "probe", "VisibilityTimeout": 1});
    vec![
        probe("SendMessage", json!({"MessageBody": "probe"}), send),
        probe("ReceiveMessage", json!({}), receive),
        probe(
            "DeleteMessageBatch",
            json!({"Entries": [{"Id": "0", "ReceiptHandle": "probe"}]}),
            receive,
        ),
        probe(
            "ChangeMessageVisibilityBatch",
            json!({"Entries": [delayed]}),
            delay,
        ),
        probe("GetQueueAttributes", json!({}), measure),
        probe("PurgeQueue", json!({}), &[]),
        probe("DeleteQueue", json!({}), &[]),
    ]
}

async fn secret_probes(stack: &Stack) -> Vec<Probe> {
    let other = json!({"Name": "google-key-2", "SecretString": "another"});
    let create = stack.action("secretsmanager.CreateSecret", &other);
    stack.as_root("secretsmanager", create).await;
    let probe = |action, body, allowed| probe("secretsmanager", action, body, allowed);
    vec![
        probe("GetSecretValue", json!({"SecretId": "google-key"}), WORKERS),
        probe("GetSecretValue", json!({"SecretId": "google-key-2"}), &[]),
        probe(
            "PutSecretValue",
            json!({"SecretId": "google-key", "SecretString": "new"}),
            &[],
        ),
    ]
}

fn scan_probes(stack: &Stack) -> Vec<Probe> {
    let machine = |arn: &str| json!({"stateMachineArn": arn});
    let ours = stack.resource("ScanStateMachine");
    let probe = |action, body, allowed| probe("states", action, body, allowed);
    vec![
        probe("StartExecution", machine(ours), &[AdminHandler]),
        probe("StartExecution", machine(&format!("{ours}2")), &[]),
        probe("ListExecutions", machine(ours), &[]),
        probe("DeleteStateMachine", machine(ours), &[]),
    ]
}

async fn is_denied(response: Response) -> bool {
    let status = response.status();
    let text = response.text().await.unwrap();
    let denied = text.contains("not authorized");
    assert!(denied || status.is_success(), "{status}: {text}");
    denied
}

#[tokio::test]
async fn each_function_is_denied_what_it_does_not_need() {
    let gcs = StandIn::start(&[]);
    let stack = Stack::builder()
        .storage(gcs.url())
        .google_key("{}")
        .start()
        .await;
    stack.set_delivery(false).await;
    let mut probes = table_probes(stack.table());
    for queue in [Queue::Live, Queue::Bulk, Queue::DeadLetter, Queue::Failure] {
        probes.extend(queue_probes(&stack, queue));
    }
    probes.extend(secret_probes(&stack).await);
    probes.extend(scan_probes(&stack));

    for function in Function::ALL {
        // Any invocation starts a process, whose credentials are then known.
        stack.invoke(function, &json!({})).await.ok();
        let role = stack.role_credentials(function).unwrap();
        for probe in &probes {
            let response = stack.send_signed(role.clone(), probe.service, probe.request(&stack));
            let (action, body) = (probe.action, &probe.body);
            let needed = probe.allowed.contains(&function);
            assert_eq!(
                is_denied(response.await).await,
                !needed,
                "{function:?} {action} {body}"
            );
        }
        for invoked in Function::ALL {
            let invocation = stack.invoke_request(invoked, "DryRun");
            let response = stack.send_signed(role.clone(), "lambda", invocation).await;
            let needed = matches!(
                (function, invoked),
                (AdminHandler, SyncWorker) | (UpdateHandler, FailureHandler)
            );
            assert_eq!(
                is_denied(response).await,
                !needed,
                "{function:?} {invoked:?}"
            );
        }
    }
}

/// The emulator does not enforce these two roles.
#[test]
fn the_state_machine_and_its_schedule_may_each_start_only_their_target() {
    let resources = template()["Resources"].take();
    let machine = &resources["ScanStateMachine"]["Properties"];
    let function = &machine["Definition"]["States"]["Step"]["Parameters"]["FunctionName"];
    let schedule = &resources["ScanRule"]["Properties"]["Targets"][0];
    for (holder, service, action, target) in [
        (machine, "states", "lambda:InvokeFunction", function),
        (
            schedule,
            "events",
            "states:StartExecution",
            &schedule["Arn"],
        ),
    ] {
        let role = holder["RoleArn"]["Fn::GetAtt"][0].as_str().unwrap();
        let role = &resources[role]["Properties"];
        let trusted = &role["AssumeRolePolicyDocument"]["Statement"][0]["Principal"];
        assert_eq!(trusted["Service"], format!("{service}.amazonaws.com"));
        let allowed = json!([{"Effect": "Allow", "Action": action, "Resource": target}]);
        assert_eq!(role["Policies"][0]["PolicyDocument"]["Statement"], allowed);
    }
}

/// A refused warm-up is ignored by design, so no other test would notice it.
#[tokio::test]
async fn the_handler_may_open_both_connections_as_it_starts() {
    let gcs = StandIn::start(&[]);
    let stack = Stack::start(gcs.url()).await;
    stack.invoke(UpdateHandler, &json!({})).await.unwrap_err();
    let has_called_both = async || stack.aws_requests(UpdateHandler).len() >= 2;
    eventually("both calls", has_called_both).await;
    let requests = stack.aws_requests(UpdateHandler);
    let answers: BTreeSet<_> = requests
        .iter()
        .map(|it| (&*it.service, it.status))
        .collect();
    assert_eq!(answers, [("dynamodb", 200), ("sqs", 200)].into());
}

/// The keys of a new IAM user who has only that managed policy of the template.
async fn user_with(stack: &Stack, policy: &str) -> Credentials {
    let mut answer = String::new();
    for action in ["CreateUser", "AttachUserPolicy", "CreateAccessKey"] {
        let form = [
            ("Version", "2010-05-08"),
            ("Action", action),
            ("UserName", policy),
            ("PolicyArn", stack.resource(policy)),
        ];
        let request = stack.http().post(&stack.exports()["AWS_ENDPOINT_URL"]);
        let response = stack.as_root("iam", request.form(&form)).await;
        answer = response.text().await.unwrap();
    }
    let element = |name| {
        let (_, rest) = answer.split_once(&format!("<{name}>")).unwrap();
        rest.split_once('<').unwrap().0
    };
    Credentials::new(
        element("AccessKeyId"),
        element("SecretAccessKey"),
        None,
        None,
        "emulator",
    )
}

#[tokio::test]
async fn the_api_needs_a_signature_and_an_application_cannot_administer() {
    let gcs = StandIn::start(&[]);
    let stack = Stack::builder().storage(gcs.url()).signed().start().await;
    let application = user_with(&stack, "CallerPolicy").await;
    let operator = user_with(&stack, "OperatorPolicy").await;
    let change = json!({"op": "delete", "key": "a"});
    let url = |path: &str| format!("{}{path}", stack.url());

    for (request, for_applications) in [
        (stack.http().post(url("/changes")).json(&change), true),
        (stack.http().get(url("/blobs?key=a")), true),
        (stack.http().get(url("/admin/config")), true),
        (stack.http().get(url("/admin/status")), false),
        (stack.http().post(url("/admin/retry")), false),
    ] {
        let copy = || request.try_clone().unwrap();
        assert_eq!(copy().send().await.unwrap().status(), 403, "{request:?}");
        for (user, allowed) in [(&application, for_applications), (&operator, true)] {
            let response = stack.send_signed(user.clone(), "execute-api", copy()).await;
            assert_eq!(response.status() != 403, allowed, "{request:?}");
        }
    }

    for function in Function::ALL {
        let invocation = stack
            .invoke_request(function, "RequestResponse")
            .json(&change);
        let response = stack.send_signed(application.clone(), "lambda", invocation);
        let denied = is_denied(response.await).await;
        assert_eq!(denied, function != UpdateHandler, "{function:?}");
    }
}
