//! Contracts, and what is imported as one. A sound contract keeps its terms when it is edited, and when it is exported and
//! imported again.
#![no_main]

use driftline_contract::{Amendment, Contract, diff, exchange};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let imported = exchange::import(text, "theirs", None).map(|converted| converted.text);
    for text in [text].into_iter().chain(imported.as_deref()) {
        let Ok(contract) = Contract::parse(text, "contract") else { continue };
        let has_the_same_terms = |text: &str| {
            let mut other = Contract::parse(text, "other").unwrap_or_else(|error| panic!("{error}\n{text}"));
            other.version = contract.version;
            assert_eq!(diff(&contract, &other, Default::default()), [], "{text}");
        };
        let mut amendment = Amendment::new(&contract);
        if amendment.raise_version(contract.version).is_ok() {
            has_the_same_terms(amendment.text());
        }
        let exported = exchange::to_odcs(&contract).unwrap();
        let back = exchange::import(&exported, "theirs", None).unwrap_or_else(|error| panic!("{error}\n{exported}"));
        has_the_same_terms(&back.text);
    }
});
