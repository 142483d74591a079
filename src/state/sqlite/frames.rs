//! Joining a transaction's writes to the WAL, of which SQLite makes two for each frame.
//!
//! SQLite writes a frame's page and then its header, so that a process which dies in between leaves
//! no valid header before an old page. Here a commit's header is still written last, and by itself.

use std::ffi::c_int;

use super::format::FRAME_HEADER_BYTES;

/// The most that SQLite's file layer takes in one write.
const LONGEST_WRITE: usize = 0x1ffff;

/// Writes bytes at an offset of the WAL. The error is SQLite's code.
pub(super) type Write<'w> = &'w mut dyn FnMut(&[u8], i64) -> Result<(), c_int>;

/// What SQLite takes for written. After a failure it stays here, so that whatever needs it fails too.
#[derive(Default)]
pub(super) struct PendingFrames {
    /// Whole frames that follow one another.
    frames: Span,
    /// The latest write, which becomes a frame if its header comes next.
    page: Span,
}

#[derive(Default)]
struct Span {
    offset: i64,
    bytes: Vec<u8>,
}

impl Span {
    fn end(&self) -> i64 {
        self.offset + self.bytes.len() as i64
    }

    fn flush(&mut self, write: Write) -> Result<(), c_int> {
        if !self.bytes.is_empty() {
            write(&self.bytes, self.offset)?;
            self.bytes.clear();
        }
        Ok(())
    }
}

impl PendingFrames {
    /// Takes one of SQLite's writes. True if it commits, and so all has been written.
    pub fn add(&mut self, bytes: &[u8], offset: i64, write: Write) -> Result<bool, c_int> {
        if bytes.len() != FRAME_HEADER_BYTES {
            if !self.page.bytes.is_empty() {
                self.flush(write)?;
            }
            self.page.offset = offset;
            self.page.bytes.extend_from_slice(bytes);
            return Ok(false);
        }
        // Only a commit's header gives the size of the database.
        let commits = bytes[4..8] != [0; 4];
        let has_page =
            !self.page.bytes.is_empty() && self.page.offset == offset + FRAME_HEADER_BYTES as i64;
        if has_page {
            self.add_frame(if commits { &[0; FRAME_HEADER_BYTES] } else { bytes }, offset, write)?;
        }
        if commits || !has_page {
            self.flush(write)?;
            write(bytes, offset)?;
        }
        Ok(commits)
    }

    fn add_frame(&mut self, header: &[u8], offset: i64, write: Write) -> Result<(), c_int> {
        let Self { frames, page } = self;
        let length = frames.bytes.len() + header.len() + page.bytes.len();
        if frames.bytes.is_empty() || frames.end() != offset || length > LONGEST_WRITE {
            frames.flush(write)?;
            frames.offset = offset;
        }
        frames.bytes.extend_from_slice(header);
        frames.bytes.append(&mut page.bytes);
        Ok(())
    }

    /// Whether a read of these bytes would miss something.
    pub fn overlaps(&self, offset: i64, length: i64) -> bool {
        [&self.frames, &self.page]
            .iter()
            .any(|it| !it.bytes.is_empty() && it.offset < offset + length && offset < it.end())
    }

    pub fn flush(&mut self, write: Write) -> Result<(), c_int> {
        self.frames.flush(write)?;
        self.page.flush(write)
    }

    pub fn discard(&mut self) {
        self.frames.bytes.clear();
        self.page.bytes.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    const PAGE_BYTES: usize = 16 << 10;
    const FRAME_BYTES: usize = FRAME_HEADER_BYTES + PAGE_BYTES;

    fn put(file: &mut Vec<u8>, bytes: &[u8], offset: i64) {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        file.resize(file.len().max(end), 0);
        file[start..end].copy_from_slice(bytes);
    }

    /// SQLite's writes for a frame: its page, and then its header.
    fn writes(frame: usize, fill: u8, commits: bool) -> [(Vec<u8>, i64); 2] {
        let (mut header, offset) = (vec![fill; FRAME_HEADER_BYTES], (frame * FRAME_BYTES) as i64);
        header[4..8].fill(commits.into());
        [(vec![fill; PAGE_BYTES], offset + FRAME_HEADER_BYTES as i64), (header, offset)]
    }

    #[test]
    fn a_commit_takes_two_writes_of_which_its_header_is_the_last() {
        let (mut pending, mut seen) = (PendingFrames::default(), Vec::new());
        let mut write = |bytes: &[u8], offset| {
            seen.push((bytes.to_vec(), offset));
            Ok(())
        };
        for (bytes, offset) in (0..5).flat_map(|frame| writes(frame, 7, frame == 4)) {
            pending.add(&bytes, offset, &mut write).unwrap();
        }
        let [(frames, 0), header] = &seen[..] else { panic!("{} writes", seen.len()) };
        assert_eq!(frames[4 * FRAME_BYTES..][..FRAME_HEADER_BYTES], [0; FRAME_HEADER_BYTES]);
        assert_eq!(*header, writes(4, 7, true)[1]);
    }

    #[test]
    fn the_file_ends_as_if_each_write_had_gone_straight_to_it() {
        // A step adds a frame, goes back to a savepoint, or overwrites a page. The disk may fail it once.
        let steps = prop::collection::vec((0..6_u8, any::<usize>(), any::<bool>()), 0..40);
        let check = |steps: Vec<(u8, usize, bool)>| {
            let (mut all, mut length) = (Vec::new(), 0);
            for (fill, (kind, pick, fails)) in (1..).zip(steps) {
                let (frame, count) = match kind {
                    0 if length > 0 => (pick % length, 1),
                    1 if length > 0 => (pick % length, 2),
                    _ => (length, 2),
                };
                length = if count == 2 { frame + 1 } else { length };
                all.extend(
                    writes(frame, fill, false).into_iter().take(count).map(|it| (it, fails)),
                );
            }
            all.extend(writes(length, 99, true).map(|it| (it, false)));
            let (mut pending, mut joined, mut straight) =
                (PendingFrames::default(), vec![], vec![]);
            for ((bytes, offset), mut fails) in all {
                let mut write = |bytes: &[u8], offset| {
                    assert!(bytes.len() <= LONGEST_WRITE);
                    if std::mem::take(&mut fails) {
                        return Err(1);
                    }
                    put(&mut joined, bytes, offset);
                    Ok(())
                };
                while pending.add(&bytes, offset, &mut write).is_err() {}
                put(&mut straight, &bytes, offset);
                let is_written =
                    joined.get(offset as usize..).is_some_and(|it| it.starts_with(&bytes));
                prop_assert!(is_written || pending.overlaps(offset, bytes.len() as i64));
            }
            prop_assert!(joined == straight);
            Ok(())
        };
        TestRunner::new(crate::testing::seeded::cases(64)).run(&steps, check).unwrap();
    }
}
