//! The saved format, which `docs/format.md` describes.

mod checks;
mod file;
mod floats;
pub mod stored;

pub use checks::{all_in, both, counter, expect, required, within};
pub use file::{HEADER, Reader, Sink, check_header, corrupt, write};
pub use floats::Floats;
pub use stored::{Input, Label};
