//! Reading a secret that is typed or pasted into a terminal.

use std::io;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};

/// A paste has ended when nothing has come for this many milliseconds.
const QUIET_MS: u16 = 300;

/// Reads a line without showing it, and all that was pasted with it. A line that is left unread
/// would go to the shell, and into its history.
pub fn read(prompt: &str) -> io::Result<Vec<u8>> {
    let stdin = io::stdin();
    let before = tcgetattr(&stdin)?;
    let (mut hidden, mut text, mut block) = (before.clone(), Vec::new(), [0; 4096]);
    let mut read = || -> nix::Result<()> {
        hidden.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&stdin, SetArg::TCSANOW, &hidden)?;
        eprint!("{prompt}");
        let mut count = nix::unistd::read(&stdin, &mut block)?;
        // The last line of a paste may have no line end.
        hidden.local_flags.remove(LocalFlags::ICANON);
        hidden.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        tcsetattr(&stdin, SetArg::TCSANOW, &hidden)?;
        while count > 0 {
            text.extend(&block[..count]);
            count = match poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], QUIET_MS)? {
                0 => 0,
                _ => nix::unistd::read(&stdin, &mut block)?,
            };
        }
        Ok(())
    };
    let outcome = read();
    tcsetattr(&stdin, SetArg::TCSAFLUSH, &before)?;
    eprintln!();
    Ok(outcome.map(|()| text)?)
}
