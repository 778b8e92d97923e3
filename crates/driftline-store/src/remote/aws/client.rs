//! Sends the SDK's requests as a store's own are sent: with the same certificates, proxy, timeouts and refusals.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use driftline_core::Result;
use object_store::ClientOptions;
use object_store::client::HttpConnector as _;

use crate::error::Fault;
use crate::remote::fault::misconfigured;
use crate::remote::http::Connector;

#[derive(Clone, Debug)]
pub(super) struct Client(object_store::client::HttpClient);

impl Client {
    pub(super) fn new(options: ClientOptions) -> Result<Self> {
        // A container's agent speaks plain HTTP. The SDK sees to it that this stays on the machine.
        Connector.connect(&options.with_allow_http(true)).map(Self).map_err(|error| misconfigured("HTTP", &error))
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let request = request.try_into_http1x().map_err(|error| Fault::within(&error))?;
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec().into());
        let (head, body) = self.0.execute(request).await.map_err(|error| Fault::within(&error))?.into_parts();
        let body = body.bytes().await.map_err(|error| Fault::within(&error))?;
        let mut response = HttpResponse::new(head.status.into(), body.into());
        *response.headers_mut() = head.headers.try_into().map_err(|error| Fault::within(&error))?;
        Ok(response)
    }
}

impl HttpClient for Client {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

impl HttpConnector for Client {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let response = self.clone().send(request);
        HttpConnectorFuture::new(async {
            // The SDK tries again after an error of I/O, and not after another.
            response.await.map_err(|fault| match fault.error.is_transient() {
                true => ConnectorError::io(fault.into()),
                false => ConnectorError::other(fault.into(), None),
            })
        })
    }
}
