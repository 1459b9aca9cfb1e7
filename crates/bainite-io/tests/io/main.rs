//! The readers and writers, on small files whose content is known.

mod corpus;
