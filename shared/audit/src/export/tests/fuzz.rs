//! Damaged and random files. `FUZZ_SEEDS=1000000` makes for a longer run.

use super::writers::{WRITERS, awkward_rows, awkward_text};
use super::{Format, key, raw_rows, read_as};
use fastrand::Rng;
use std::ops::RangeInclusive;

fn seeds() -> impl Iterator<Item = Rng> {
    let count = std::env::var("FUZZ_SEEDS").map_or(400, |it| it.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

/// Inserts, replaces or removes one byte at or after `start`. Returns where.
fn damage(file: &mut Vec<u8>, start: usize, random: &mut Rng) -> usize {
    let index = random.usize(start..file.len());
    let byte = random.choice(*b"\"\"\"\\\n\r\t,;{}[]:\0\xffN").unwrap();
    match random.u8(..3) {
        0 => file.insert(index, byte),
        1 => file[index] = byte,
        _ => drop(file.remove(index)),
    }
    index
}

/// The lines that a warning names, and one more on each side, since damage can move the lines.
fn lines_around(warning: &str) -> RangeInclusive<u64> {
    let (place, _) = warning.split_once(':').unwrap();
    let lines: Vec<u64> = place.split(' ').flat_map(str::parse).collect();
    lines[0] - 1..=lines[lines.len() - 1] + 1
}

#[test]
fn a_key_that_is_not_utf_8_loses_exactly_its_own_row() {
    for mut random in seeds() {
        let (rows, damaged) = (awkward_rows(&mut random, 4), random.usize(..4));
        for writer in WRITERS {
            let mut file = (writer.write)(&rows).into_bytes();
            let mut expected = read_as(&file, Some(writer.format)).clean();
            expected.remove(damaged);
            let key = format!("k{damaged}");
            let index = file.windows(2).position(|it| it == key.as_bytes());
            file[index.unwrap()] = 0xFF;
            let outcome = read_as(&file, Some(writer.format));
            assert!(outcome.warns(&["line "]).warnings[0].contains("not UTF-8"));
            assert_eq!(outcome.changes, expected, "{}", writer.name);
        }
    }
}

#[test]
fn one_damaged_byte_loses_no_row_in_silence_and_changes_no_earlier_row() {
    for mut random in seeds() {
        let mut rows = awkward_rows(&mut random, 6);
        // The opening quote of such a cell could close a stray one, which makes another valid file.
        for cell in rows.iter_mut().flatten().flatten() {
            if cell.starts_with(['\n', '\r', '\t', ',', ';', '"']) {
                cell.insert(0, 'x');
            }
        }
        for writer in WRITERS {
            let mut file = (writer.write)(&rows).into_bytes();
            let sound = read_as(&file, Some(writer.format)).clean();
            let mut reader = raw_rows(&file, writer.format);
            let lines = [(); 6].map(|()| reader.read().unwrap().unwrap().first_line);
            let third_row = file.windows(2).position(|it| it == b"k2").unwrap();
            damage(&mut file, third_row, &mut random);
            let outcome = read_as(&file, Some(writer.format));
            let context = || format!("{}: {}: {outcome:#?}", writer.name, file.escape_ascii());
            assert!(outcome.changes.starts_with(&sound[..2]), "{}", context());
            // The damage may turn one row into another valid one. A warning names every other loss.
            let altered = outcome.changes.iter().filter(|it| !sound.contains(it));
            let warned: Vec<_> = outcome.warnings.iter().map(|it| lines_around(it)).collect();
            let unreported = sound.iter().zip(lines).filter(|(row, line)| {
                !outcome.changes.contains(row) && !warned.iter().any(|it| it.contains(line))
            });
            assert!(
                unreported.count() <= altered.count().min(1),
                "{}",
                context()
            );
        }
    }
}

#[test]
fn no_bytes_cause_a_panic_and_every_warning_names_its_line() {
    for mut random in seeds() {
        let writer = &WRITERS[random.usize(..WRITERS.len())];
        let mut file = (writer.write)(&awkward_rows(&mut random, 3)).into_bytes();
        for _ in 0..random.usize(..12) {
            let index = damage(&mut file, 0, &mut random);
            file.splice(index..index, awkward_text(&mut random).into_bytes());
        }
        file.truncate(random.usize(..file.len() * 3));
        for format in Format::ALL.map(Some).into_iter().chain([None]) {
            let outcome = read_as(&file, format);
            assert!(outcome.warnings.iter().all(|it| it.starts_with("line ")));
            assert!(outcome.changes.len() + outcome.warnings.len() <= file.len());
        }
    }
}

#[test]
fn csv_is_clean_exactly_when_it_keeps_to_rfc_4180() {
    for mut random in seeds() {
        let mut cell = || awkward_text(&mut random).replace('\r', "");
        let rows = (0..3).map(|number| format!("k{number},{},a/b\n", cell()));
        let file = "key,filename,content_type\n".to_owned() + &rows.collect::<String>();
        let mut parser = csv::Reader::from_reader(file.as_bytes());
        let records = parser.records().collect::<Result<Vec<_>, _>>();
        // The crate forgives a stray quote, so its records count only if they spell the file again.
        let records = records.ok().filter(|records| spell(records, &file));
        let outcome = read_as(&file, None);
        assert_eq!(outcome.warnings.is_empty(), records.is_some(), "{file:?}");
        if let Some(records) = records {
            let keys = records.iter().map(|it| &it[0]);
            assert!(keys.eq(outcome.changes.iter().map(key)), "{file:?}");
        }
    }
}

/// Whether the file, after its header, is these records with each cell bare or properly quoted.
fn spell(records: &[csv::StringRecord], file: &str) -> bool {
    let mut cells = records.iter().flatten();
    let rest = cells.try_fold(file.split_once('\n').unwrap().1, |rest, cell| {
        let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
        let bare = || rest.strip_prefix(cell).filter(|_| !cell.contains('"'));
        rest.strip_prefix(&quoted)
            .or_else(bare)?
            .strip_prefix([',', '\n'])
    });
    rest == Some("")
}
