//! Ending on Ctrl-C, or on a request to terminate, without leaving a stray file.

use std::path::PathBuf;
use std::sync::Mutex;

static WRITING: Mutex<()> = Mutex::new(());

/// Runs `write` to its end before a signal may end the process, so that a step's file is never left unlisted.
pub fn deferred<T>(write: impl FnOnce() -> T) -> T {
    let _guard = WRITING.lock();
    write()
}

/// The library gives unfinished files names only where the file system has no unnamed ones.
fn remove_unfinished(folders: &[PathBuf]) {
    let prefix = format!(".bainite-{}-", std::process::id());
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix)) {
        _ = std::fs::remove_file(entry.path());
    }
}

/// From now on Ctrl-C first removes this process's unfinished files from `folders`.
#[cfg(windows)]
pub fn clean_up_on_signal(folders: Vec<PathBuf>) -> Result<(), ctrlc::Error> {
    const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;
    ctrlc::set_handler(move || {
        deferred(|| {
            remove_unfinished(&folders);
            std::process::exit(STATUS_CONTROL_C_EXIT.cast_signed())
        })
    })
}

/// From now on a signal first removes this process's unfinished files from `folders`.
#[cfg(unix)]
pub fn clean_up_on_signal(folders: Vec<PathBuf>) -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // Under `nohup` or in the background some signals are ignored, and they must stay so.
    let is_heeded = |&signal: &i32| {
        // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction != libc::SIG_IGN
        }
    };
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_heeded))?;
    let watch = move || {
        let Some(signal) = signals.forever().next() else { return };
        deferred(|| {
            remove_unfinished(&folders);
            _ = signal_hook::low_level::emulate_default_handler(signal);
        });
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}
