//! The way to S3. A node dials the operator's service itself, since the gateway is for guests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::aws::AmazonS3Builder;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody,
    HttpService,
};
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use roost_wire::{Error, Result};

/// Enough for a pack at 64 KiB a second.
const PATIENCE: Duration = Duration::from_secs(150);

/// Returns the bucket, and the prefix in it.
pub fn open(url: &str, aws: &BTreeMap<String, String>) -> Result<(Arc<dyn ObjectStore>, String)> {
    let place = url.strip_prefix("s3://").ok_or_else(|| {
        Error::invalid(format_args!("{url:.200} is not a place in S3")).hint("write it as s3://bucket/prefix")
    })?;
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    let variable =
        |name| aws.get(&format!("AWS_{name}")).map(|value| value.trim()).filter(|value| !value.is_empty());
    // Without keys, the library would go looking for a cloud's metadata service.
    let (id, key) = variable("ACCESS_KEY_ID").zip(variable("SECRET_ACCESS_KEY")).ok_or_else(|| {
        Error::invalid("the fleet has no AWS keys")
            .hint("start its servers with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    })?;
    let client = reqwest::Client::builder().connect_timeout(Duration::from_secs(5)).timeout(PATIENCE);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(variable("REGION").or(variable("DEFAULT_REGION")).unwrap_or("us-east-1"))
        .with_access_key_id(id)
        .with_secret_access_key(key)
        .with_http_connector(Transport(client.redirect(reqwest::redirect::Policy::none()).build()?))
        // Someone may be waiting for a wake, and uploads are tried again later.
        .with_retry(RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(20),
            ..RetryConfig::default()
        });
    if let Some(token) = variable("SESSION_TOKEN") {
        builder = builder.with_token(token);
    }
    if let Some(endpoint) = variable("ENDPOINT_URL_S3").or(variable("ENDPOINT_URL")) {
        builder = builder.with_endpoint(reqwest::Url::parse(endpoint)?);
    }
    Ok((Arc::new(builder.build()?), prefix.to_owned()))
}

#[derive(Clone, Debug)]
struct Transport(reqwest::Client);

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Every request that is made of the bucket can be made twice.
        let passing = |error: reqwest::Error| HttpError::new(HttpErrorKind::Connect, error);
        let (head, body) = request.into_parts();
        let request = http::Request::from_parts(head, body.collect().await?.to_bytes());
        let response = self.0.execute(request.try_into().map_err(passing)?).await.map_err(passing)?;
        Ok(http::Response::<reqwest::Body>::from(response)
            .map(|body| HttpResponseBody::new(body.map_err(passing))))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
