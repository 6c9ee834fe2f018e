use std::io::{self, Read};

use super::*;

/// Room for three texts of two bytes.
const SMALL: usize = 3 * (2 + OVERHEAD);

fn push_all(queue: &Queue, texts: &[&str]) {
    for text in texts {
        queue.push(text.as_bytes().to_vec());
    }
}

fn drain(queue: &Queue) -> String {
    let mut output: Vec<u8> = Vec::new();
    while queue.waiting() > 0 {
        queue.write_next(&mut output);
    }
    String::from_utf8(output).unwrap()
}

#[test]
fn a_late_reader_gets_all_that_fits_in_order() {
    let queue = Queue::new(SMALL);

    push_all(&queue, &["a\n", "", "b\n", "c\n"]);

    assert!(!queue.wait_until_written(Duration::ZERO));
    assert_eq!(drain(&queue), "a\nb\nc\n");
    assert!(queue.wait_until_written(Duration::ZERO));
    assert_eq!(queue.written(), 3);
}

#[test]
fn the_oldest_lines_are_dropped_and_each_gap_is_counted_once() {
    let queue = Queue::new(SMALL);

    push_all(&queue, &["a\nb\n", "c\n", "d\n", "e\n", "f\n"]);
    assert_eq!(drain(&queue), "Dropped 3 lines here: standard error was not read.\nd\ne\nf\n");

    push_all(&queue, &["g\n", "h\n", "i\n", "j\n"]);
    assert_eq!(drain(&queue), "Dropped 1 line here: standard error was not read.\nh\ni\nj\n");
}

#[test]
fn memory_stays_bounded_when_nobody_reads() {
    let queue = Queue::new(10_000);

    for length in (1..300).cycle().take(10_000) {
        queue.push(vec![b'x'; length]);

        let held: usize = queue.state().texts.iter().map(|it| it.len() + OVERHEAD).sum();
        assert!(held <= 10_000, "{held}");
    }
}

#[test]
fn the_last_text_is_kept_however_long_it_is() {
    let (queue, long) = (Queue::new(SMALL), "x".repeat(2 * SMALL));

    push_all(&queue, &[long.as_str()]);

    assert_eq!(drain(&queue), long);
}

#[test]
fn a_blocked_write_holds_up_no_push() {
    const MORE_THAN_A_PIPE_HOLDS: usize = 2 * 1024 * 1024;
    let queue = &Queue::new(SMALL);
    let (mut reader, mut writer) = io::pipe().unwrap();
    queue.push(vec![b'x'; MORE_THAN_A_PIPE_HOLDS]);

    thread::scope(move |scope| {
        scope.spawn(move || queue.write_next(&mut writer));
        reader.read_exact(&mut [0]).unwrap();
        assert!(!queue.wait_until_written(Duration::ZERO));

        push_all(queue, &["a\n"]);

        assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), MORE_THAN_A_PIPE_HOLDS - 1);
    });
    assert_eq!(drain(queue), "a\n");
}

#[test]
fn a_full_pipe_that_does_not_block_loses_nothing() {
    /// Takes one byte at every second try.
    #[derive(Default)]
    struct Crowded {
        is_full: bool,
        taken: Vec<u8>,
    }
    impl Write for Crowded {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.is_full = !self.is_full;
            if self.is_full {
                return Err(ErrorKind::WouldBlock.into());
            }
            self.taken.push(bytes[0]);
            Ok(1)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (queue, mut pipe) = (Queue::new(SMALL), Crowded::default());
    push_all(&queue, &["ab\n"]);

    queue.write_next(&mut pipe);

    assert_eq!(pipe.taken, b"ab\n");
}
