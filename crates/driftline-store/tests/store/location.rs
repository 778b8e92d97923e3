use driftline_core::ErrorKind;
use driftline_store::Location;

use crate::Scratch;

#[test]
fn every_spelling_of_a_place_has_one_url() {
    let scratch = Scratch::with(&["real/a.csv"]);
    let expected = scratch.location("real").child("new/lake #1").url();
    assert!(expected.as_str().ends_with("/real/new/lake%20%231"), "{expected}");
    let mut spellings = vec![scratch.path("real/./gone/../new/lake #1/"), expected.to_string()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("real", scratch.path("link")).unwrap();
        spellings.push(scratch.path("gone/../link/new/lake #1"));
    }
    for spelling in spellings {
        let location = Location::parse(&spelling).unwrap();
        assert_eq!((location.url(), location.shown), (expected.clone(), spelling));
    }
}

#[test]
fn another_scheme_is_a_wrong_call_that_shows_no_password() {
    let error = Location::parse("ftp://user:secret@host/lake").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongCall);
    assert_eq!(error.to_string(), "`ftp://` locations are not supported");
}
