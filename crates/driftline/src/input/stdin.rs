//! Standard input, as the source `-`.

use driftline_core::Result;
use driftline_formats::Context;

use super::{File, Input, Listing, Wanted, stream_names};

const NAME: &str = "standard input";

pub(super) async fn open(wanted: &Wanted<'_>) -> Result<Option<Box<dyn Input>>> {
    if wanted.source != "-" {
        return Ok(None);
    }
    let context = Context::new(wanted.request.runtime.threads());
    let (kind, name) = stream_names(&wanted.request.options, "stdin", NAME);
    let bytes = driftline_formats::spool(std::io::stdin(), &context).await.map_err(|error| error.in_file(&name))?;
    Ok(Some(Box::new(Listing::of(File::known_by_content(&name, &kind, bytes, &context).await?))))
}
