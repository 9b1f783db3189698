//! To libpq, the mark that some editors begin a file with is part of the first line.

use std::path::Path;

/// To be added to a message that the file lacks something. It is empty for a file with no mark.
pub fn note(file: &Path, bytes: &[u8]) -> String {
    match bytes {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            format!(". {} begins with a byte order mark. Save it as UTF-8 without one", file.display())
        }
        _ => String::new(),
    }
}
