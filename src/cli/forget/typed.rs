//! Reading a secret that is typed or pasted into a terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};

/// A paste has ended when nothing has come for this many milliseconds.
const QUIET_MS: u16 = 300;
const CTRL_D: u8 = 0x04;
const BACKSPACE: u8 = 0x08;
const CTRL_U: u8 = 0x15;
const DELETE: u8 = 0x7f;

/// Reads a line without showing it, and all that was pasted with it. A line that is left unread
/// would go to the shell, and into its history.
pub fn read(prompt: &str) -> io::Result<Vec<u8>> {
    let stdin = io::stdin();
    let before = tcgetattr(&stdin)?;
    // The terminal's own line editing would cut a line at 4,095 bytes.
    let mut hidden = before.clone();
    hidden.local_flags.remove(LocalFlags::ECHO | LocalFlags::ICANON);
    hidden.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
    tcsetattr(&stdin, SetArg::TCSANOW, &hidden)?;
    eprint!("{prompt}");
    let text = read_keys(stdin.as_fd());
    tcsetattr(&stdin, SetArg::TCSAFLUSH, &before)?;
    eprintln!();
    Ok(text?)
}

fn read_keys(terminal: BorrowedFd) -> nix::Result<Vec<u8>> {
    let (mut text, mut block, mut has_ended) = (Vec::new(), [0; 4096], false);
    while !has_ended || poll(&mut [PollFd::new(terminal, PollFlags::POLLIN)], QUIET_MS)? > 0 {
        let count = nix::unistd::read(terminal, &mut block)?;
        if count == 0 {
            break;
        }
        for &key in &block[..count] {
            has_ended |= matches!(key, b'\n' | CTRL_D);
            match key {
                CTRL_D => {}
                CTRL_U => text.clear(),
                // A character may have several bytes.
                BACKSPACE | DELETE => while text.pop().is_some_and(|byte: u8| byte >> 6 == 0b10) {},
                _ => text.push(key),
            }
        }
    }
    Ok(text)
}
