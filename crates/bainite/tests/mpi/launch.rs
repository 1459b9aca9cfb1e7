//! Running the present test under `mpirun`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use bainite::{Error, ErrorKind, Result};

const FOLDER: &str = "BAINITE_TEST_JOB";

/// The folder that the job was given, if this process is one of its ranks.
pub fn folder_of_job() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

pub struct Job {
    pub has_succeeded: bool,
    /// What all ranks have printed.
    pub output: String,
}

impl Job {
    pub fn expect_success(self) -> Result<()> {
        let has_run = self.has_succeeded && self.output.contains("1 passed");
        if has_run { Ok(()) } else { Err(Error::new(ErrorKind::Invalid, self.output)) }
    }
}

/// Runs the test that calls this on some ranks, on the CPU unless the `environment` names another device.
pub fn mpirun(ranks: usize, folder: &Path, environment: &[(&str, &str)]) -> Result<Job> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let output = Command::new("mpirun")
        .args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "300"])
        .args(["--mca", "mpi_yield_when_idle", "1", "--mca", "btl", "self,vader"])
        .args(["-n", &ranks.to_string()])
        .arg(std::env::current_exe()?)
        .args(["--exact", std::thread::current().name().expect("a test names its thread"), "--nocapture"])
        .envs([(FOLDER, folder.as_os_str()), ("BAINITE_DEVICE", "cpu".as_ref()), ("OMPI_MCA_pml", "ob1".as_ref())])
        .envs(environment.iter().copied())
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| Error::from(cause).context("mpirun"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!text.contains("time limit"), "the job hangs:\n{text}");
    Ok(Job { has_succeeded: output.status.success(), output: format!("{ranks} ranks, {environment:?}:\n{text}") })
}
