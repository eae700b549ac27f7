//! The configured services, each with its bucket.

use crate::model::blob::ServiceName;
use crate::model::settings::{SettingError, Settings};
use serde::{Deserialize, Serialize};

const SETTING: &str = "BLOBSYNC_SERVICES";

/// A bucket, under the name that the application uses for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// The `service_name` that changes give.
    pub name: ServiceName,
    /// The GCS bucket. Several services may share one.
    pub bucket: String,
}

/// A deployment's services. There is at least one, and the first is the default.
#[derive(Debug, Clone)]
pub struct Services(Vec<Service>);

impl Services {
    /// Reads `BLOBSYNC_SERVICES`, a list such as `google=my-bucket,public=my-assets`.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let pairs = settings.list(SETTING).into_iter().flatten();
        let services = pairs.map(parse_pair).collect::<Result<_, _>>();
        services
            .and_then(Self::new)
            .map_err(|problem| SettingError::new(SETTING, problem))
    }

    /// Checks that there is a service, that no name repeats and that each bucket's name is valid.
    pub fn new(services: Vec<Service>) -> Result<Self, String> {
        if services.is_empty() {
            return Err("must name at least one service, as in `google=my-bucket`".into());
        }
        for (index, service) in services.iter().enumerate() {
            let Service { name, bucket } = service;
            if !is_bucket_name(bucket) {
                return Err(not_a_bucket_name(bucket));
            }
            if services[..index].iter().any(|other| other.name == *name) {
                return Err(format!(
                    "names the service {name} twice; give each service once"
                ));
            }
        }
        Ok(Self(services))
    }

    /// The service of a change that names none.
    pub fn default_service(&self) -> &Service {
        &self.0[0]
    }

    /// The service of that name, or the default one for no name.
    pub fn find(&self, name: Option<&str>) -> Option<&Service> {
        match name {
            Some(name) => self.0.iter().find(|service| service.name.as_str() == name),
            None => Some(self.default_service()),
        }
    }

    /// The service that a bucket's records are stored under, which is the first that uses it.
    pub fn of_bucket(&self, bucket: &str) -> Option<&Service> {
        self.0.iter().find(|service| service.bucket == bucket)
    }

    /// The names of all services that use this one's bucket, in the configured order.
    pub(crate) fn names_of<'a>(
        &'a self,
        service: &'a Service,
    ) -> impl Iterator<Item = &'a ServiceName> {
        let sharing = self.0.iter().filter(|it| it.bucket == service.bucket);
        sharing.map(|it| &it.name)
    }

    /// The service name that this service's records are stored under. It is the first name of its
    /// bucket, so an object has one record whichever name a change uses.
    pub fn record_name<'a>(&'a self, service: &'a Service) -> &'a ServiceName {
        self.names_of(service).next().unwrap_or(&service.name)
    }

    /// Every service, in the configured order.
    pub fn all(&self) -> &[Service] {
        &self.0
    }
}

fn parse_pair(pair: &str) -> Result<Service, String> {
    let (name, bucket) = pair
        .split_once('=')
        .ok_or_else(|| format!("{pair:?} is not of the form `service=bucket`"))?;
    let name = name.trim();
    Ok(Service {
        name: name
            .parse()
            .map_err(|problem| format!("the service name {name:?} {problem}"))?,
        bucket: bucket.trim().to_owned(),
    })
}

/// The message for text that was given as a bucket's name, and cannot be one.
pub fn not_a_bucket_name(text: &str) -> String {
    format!(
        "{text:?} is not a bucket name. Give just the name, which has 3 to 222 lower-case letters, \
         digits, `-`, `_` or `.`"
    )
}

/// Checks a name by [GCS's rules](https://cloud.google.com/storage/docs/buckets#naming). One that
/// passes needs no escaping in a URL.
pub(crate) fn is_bucket_name(name: &str) -> bool {
    let plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    (3..=222).contains(&name.len())
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name
            .chars()
            .all(|character| plain(character) || "-_.".contains(character))
}
