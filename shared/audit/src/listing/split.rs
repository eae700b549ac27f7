//! Chooses where to split the rest of a range of names, by extrapolating from the page just listed.
//! Any split is correct, and an even one is fast.
//!
//! Say a page runs from `img/a03` to `img/a7f`. Its names first differ at the sixth character, and
//! the characters from there on show which alphabet is in use and how densely. Each earlier
//! position is a level: `img/b` skips many more names than `img/a8` does. A level may also skip
//! none, if it is part of a prefix that all names share, as `img/` may be.
//!
//! So each of the nearer levels gets one cut, which wastes one call at worst, and the farthest
//! level is cut evenly.

use std::collections::BTreeSet;

/// The size to aim for. Each subrange ends in a part-filled page, so smaller ones would cost more
/// calls.
const PAGES_PER_SUBRANGE: usize = 6;
/// The most levels that get a cut. The last subrange covers all names beyond them.
const LEVELS: usize = 6;
const MAX_NAME_BYTES: usize = 1024;

/// Up to `wanted` names to split at, in ascending order, between the page's last name and `end`. An
/// empty `end` is no limit.
pub fn cuts(page: &[&str], end: &str, wanted: usize) -> Vec<String> {
    let [first, .., last] = page else {
        return Vec::new();
    };
    let characters: Vec<char> = last.chars().collect();
    let shared = first.chars().zip(&characters).take_while(|(a, b)| a == *b);
    let depth = shared.count();
    let in_use = |levels| -> BTreeSet<char> {
        let tails = page.iter().map(|name| name.chars().skip(depth));
        tails.flat_map(|tail| tail.take(levels)).collect()
    };
    let (covered, alphabet) = (in_use(1).len(), in_use(2));
    let name = |level: usize, character: char| {
        let name: String = characters[..level].iter().chain([&character]).collect();
        (name.len() <= MAX_NAME_BYTES && (end.is_empty() || name.as_str() < end)).then_some(name)
    };

    // For each level, the nearest first, the names at which a subrange could begin.
    let levels = (0..characters.len().min(depth + 1)).rev().map(|level| {
        let characters_per_subrange = match depth - level {
            0 => PAGES_PER_SUBRANGE * covered,
            1 => (PAGES_PER_SUBRANGE * covered).div_ceil(alphabet.len().max(1)),
            _ => 1,
        };
        let successor = (characters[level].max(' ')..=char::MAX).nth(1);
        let later: BTreeSet<char> = (alphabet.iter().copied().chain(successor))
            .filter(|character| *character > characters[level] && !character.is_control())
            .collect();
        let starts = later.into_iter().skip(characters_per_subrange.max(1) - 1);
        let starts = starts.step_by(characters_per_subrange.max(1));
        starts
            .filter_map(|character| name(level, character))
            .collect()
    });
    let usable = levels.filter(|names: &Vec<String>| !names.is_empty());
    let mut levels: Vec<Vec<String>> = usable.take(LEVELS + 1).collect();
    let farthest = if levels.len() > LEVELS {
        Vec::new()
    } else {
        levels.pop().unwrap_or_default()
    };

    let nearer = levels.into_iter().filter_map(|it| it.into_iter().next());
    let mut cuts: Vec<String> = nearer.take(wanted).collect();
    let even = farthest.len().min(wanted - cuts.len());
    // If nearer levels were cut, cut at the farthest one's first name too, to learn whether it
    // holds anything.
    let skipped = usize::from(cuts.is_empty());
    let indexes = (skipped..even + skipped).map(|cut| cut * farthest.len() / (even + skipped));
    cuts.extend(indexes.map(|index| farthest[index].clone()));
    cuts.dedup();
    cuts
}

/// A name beyond all that begin with `prefix`, so that no cut is wasted there. Empty if there is
/// none.
pub fn end_of(prefix: &str) -> String {
    let mut characters = prefix.chars();
    let successor = characters
        .next_back()
        .and_then(|last| (last.max(' ')..=char::MAX).nth(1));
    successor.map_or(String::new(), |it| format!("{}{it}", characters.as_str()))
}
