use std::{
    fmt,
    path::{Path, PathBuf},
};

/// What is wrong with a config file, and where.
#[derive(Debug)]
pub struct Error {
    file: PathBuf,
    line: Option<u64>,
    problem: String,
}

impl Error {
    pub(crate) fn new(file: &Path, line: Option<u64>, problem: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: line.filter(|line| *line > 0), problem: problem.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.problem),
            None => write!(f, "{}: {}", self.file.display(), self.problem),
        }
    }
}

impl std::error::Error for Error {}
