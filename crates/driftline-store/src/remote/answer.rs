//! Failures that come with the status 200.
//!
//! A store sends its status before long work is done, and a proxy may cut an answer short or put a page in its place.
//! `object_store` would take any such copy for done, and any such listing for whole.

use driftline_core::ErrorCode;
use object_store::client::HttpRequest;

use crate::error::Fault;

/// What the body of a successful answer must show.
pub(super) enum Expected {
    /// With the token that asked for this page.
    Listing(Option<String>),
    Copy,
    /// Anything but an error.
    Done,
}

impl Expected {
    /// `None` where the body is a file, or says nothing.
    pub(super) fn of(request: &HttpRequest) -> Option<Self> {
        let query = request.uri().query().unwrap_or_default();
        let parameter = |name: &str| {
            let mut pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let is_listing = parameter("list-type").is_some() || parameter("comp").as_deref() == Some("list");
        match request.method().as_str() {
            "GET" if is_listing => Some(Self::Listing(parameter("continuation-token"))),
            "PUT" if request.headers().contains_key("x-amz-copy-source") => Some(Self::Copy),
            "PUT" | "POST" => Some(Self::Done),
            _ => None,
        }
    }

    pub(super) fn fault_in(&self, body: &str) -> Option<Fault> {
        let root = root_of(body);
        if root == Some("Error") {
            let [code, message] = ["Code", "Message"].map(|name| element(body, name).unwrap_or_default());
            return Some(Fault::of_answer(200, code, message, None));
        }
        // Stores that speak S3's protocol differ in the rest of these names.
        let is_whole = |starts: &[&str]| {
            root.is_some_and(|root| starts.iter().any(|start| root.contains(start)) && is_closed(body, root))
        };
        let cause = match self {
            Self::Copy if !is_whole(&["Copy"]) => "the store did not say that its copy of the file was done",
            Self::Listing(_) if !is_whole(&["List", "Enumeration"]) => "the store's listing was cut short",
            Self::Listing(token) if is_dead_end(body, token.as_deref()) => {
                "the store's listing was cut short, with no way to ask for the rest"
            }
            _ => return None,
        };
        let remedy = "run the command again; if this persists, check the endpoint and any proxy";
        Some(Fault::new(ErrorCode::StorageFailed, cause, remedy).transient())
    }
}

/// The text of the first element of this name.
pub(super) fn element<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn root_of(body: &str) -> Option<&str> {
    let tag = body.split('<').skip(1).find(|tag| !tag.starts_with(['?', '!']))?;
    tag.split(|c: char| c.is_whitespace() || c == '>' || c == '/').next()
}

fn is_closed(body: &str, root: &str) -> bool {
    let last_tag = body.rsplit('<').next().unwrap_or_default().trim_end();
    let is_empty_root = last_tag.starts_with(root) && last_tag.ends_with("/>");
    is_empty_root || body.rfind(&format!("</{root}>")).is_some()
}

fn is_dead_end(body: &str, asked_with: Option<&str>) -> bool {
    let has_more = element(body, "IsTruncated").is_some_and(|word| word.trim().eq_ignore_ascii_case("true"));
    match element(body, "NextContinuationToken").filter(|token| !token.trim().is_empty()) {
        Some(token) => Some(token) == asked_with,
        None => has_more,
    }
}
