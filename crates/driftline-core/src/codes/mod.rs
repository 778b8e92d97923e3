//! The stable words by which a program tells one error, warning or reject from another.
//!
//! Codes are stored, and scripts match on them: one may be added, but never renamed or given another meaning.
//! `docs/reference/codes.md` is generated from these lists.

mod errors;
mod rejects;
mod warnings;

pub use self::errors::{ErrorCode, ErrorKind};
pub use self::rejects::RejectCode;
pub use self::warnings::WarningCode;

/// Defines an enum of codes, each with its word and its meaning.
macro_rules! codes {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal, $meaning:literal;)+ }) => {
        $crate::keyword_enum! {
            $(#[$meta])*
            #[non_exhaustive]
            $name { $(#[doc = $meaning] $variant = $word),+ }
        }

        impl $name {
            /// Every code that this release has.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// What it means, in one sentence.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning),+
                }
            }
        }
    };
}
use codes;
