//! Real function binaries, each run by itself against stand-ins that are behind proxies.

use super::proxy::Proxy;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use blobsync_tests::google_tokens::Google;
use blobsync_tests::loopback::Server;
use blobsync_tests::stack::stand_ins::aws::Aws;
use blobsync_tests::stack::stand_ins::dynamodb;
use blobsync_tests::stack::stand_ins::runtime_api::RuntimeApi;
use blobsync_tests::stack::{Function, binaries};
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::process::Child;

/// The bucket of the rig's one service, `google`.
pub const BUCKET: &str = "uploads";
/// Long enough for the calls of one array to overlap, and so to open a connection each.
const LATENCY: Duration = Duration::from_millis(20);

/// Takes an AWS operation's name, and may return a response to send in place of the stand-in's.
type Script = Box<dyn FnMut(&str) -> Option<(StatusCode, Value)> + Send>;

#[derive(Clone)]
struct Interceptor {
    script: Arc<Mutex<Script>>,
    google_key: String,
}

/// Stand-ins for AWS and Google, each behind a [`Proxy`], for running one function at a time.
pub struct Rig {
    /// The stand-in for DynamoDB and SQS.
    pub aws: Aws,
    /// The stand-in for GCS and Google's token services.
    pub google: Google,
    /// The proxy through which functions reach `aws`.
    pub to_aws: Proxy,
    /// The proxy through which functions reach `google`.
    pub to_google: Proxy,
    interceptor: Interceptor,
    _server: Server,
}

impl Rig {
    /// Starts the stand-ins and their proxies, with an empty table and bucket.
    pub fn start() -> Self {
        let (aws, google) = (Aws::default(), Google::start(&[BUCKET]));
        let interceptor = Interceptor {
            script: Arc::new(Mutex::new(Box::new(|_| None))),
            google_key: google.rotate_key().to_string(),
        };
        let passed = post(async || Json(json!({"result": "passed"})));
        let routes = Router::new()
            .route("/2015-03-31/functions/worker/invocations", passed)
            .merge(aws.routes())
            .layer(from_fn_with_state(interceptor.clone(), intercept));
        let server = Server::start(0, routes).unwrap();
        Self {
            to_aws: Proxy::start(server.url()),
            to_google: Proxy::start(google.url()),
            aws,
            google,
            interceptor,
            _server: server,
        }
    }

    /// Shows `script` the name of each later call to AWS, which it may answer itself.
    pub fn script(&self, script: impl FnMut(&str) -> Option<(StatusCode, Value)> + Send + 'static) {
        *self.interceptor.script.lock().unwrap() = Box::new(script);
    }

    /// Starts a process of the function, configured to use the proxies.
    pub fn run(&self, function: Function) -> Instance {
        let queues = ["LIVE", "BULK", "DEAD_LETTER", "FAILURE"].map(|queue| {
            let url = format!("{}/0/{}", self.to_aws.url, queue.to_lowercase());
            (format!("BLOBSYNC_{queue}_QUEUE_URL"), url)
        });
        let mut command = Command::new(binaries().join(function.binary()));
        command.env_clear().stdout(Stdio::null()).envs(queues);
        command.envs([
            ("AWS_ENDPOINT_URL", self.to_aws.url.as_str()),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("BLOBSYNC_SERVICES", &format!("google={BUCKET}")),
            ("BLOBSYNC_TABLE", dynamodb::NAME),
            ("BLOBSYNC_WORKER_FUNCTION", "worker"),
            ("BLOBSYNC_SCAN_STATE_MACHINE", "scan"),
            ("BLOBSYNC_LIVE_WORKERS", "50"),
            ("BLOBSYNC_BULK_WORKERS", "2"),
            ("BLOBSYNC_GOOGLE_ENDPOINT", &self.to_google.url),
            ("BLOBSYNC_GOOGLE_KEY_SECRET", "google-key"),
        ]);
        let api = RuntimeApi::start(&mut command);
        let mut command = tokio::process::Command::from(command);
        let process = command.kill_on_drop(true).spawn().unwrap();
        Instance { process, api }
    }
}

/// Adds latency, runs the script and serves the Google key. It also refuses a call that asks for a
/// compressed reply, as only calls to Google should.
async fn intercept(
    State(interceptor): State<Interceptor>,
    request: Request,
    next: Next,
) -> Response {
    if request.headers()["accept-encoding"] != "identity" {
        return StatusCode::NOT_ACCEPTABLE.into_response();
    }
    let target = request.headers().get("x-amz-target");
    let target = target.map_or("", |it| it.to_str().unwrap());
    let operation = target.rsplit('.').next().unwrap().to_owned();
    tokio::time::sleep(LATENCY).await;
    let secret = || {
        (
            StatusCode::OK,
            json!({"SecretString": interceptor.google_key}),
        )
    };
    let scripted = interceptor.script.lock().unwrap()(&operation);
    match scripted.or_else(|| (operation == "GetSecretValue").then(secret)) {
        Some((status, body)) => (status, Json(body)).into_response(),
        None => next.run(request).await,
    }
}

/// One process of a function. It is killed when dropped.
pub struct Instance {
    process: Child,
    api: RuntimeApi,
}

impl Instance {
    /// Invokes the function and waits. `Err` holds the payload of a function error.
    pub async fn invoke(&mut self, event: &impl ToString) -> Result<Value, Value> {
        self.api.invoke(event.to_string()).await.result()
    }

    /// Sends the process a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id().unwrap());
        let sent = Command::new("sh").args(["-c", &kill]).status();
        assert!(sent.unwrap().success());
    }
}
