//! Reading `.rs.info` text.

use std::str::FromStr;

use super::info::{ABSENT, SEPARATOR};
use super::{ReductionInfo, ScriptInfo, Signature};

const HEADINGS: [&str; 9] = [
    "exportVarCount",
    "exportFuncCount",
    "exportForEachCount",
    "exportReduceCount",
    "objectSlotCount",
    "pragmaCount",
    "isThreadable",
    "buildChecksum",
    "versionInfo",
];

/// Whether a line starts a section.
pub(super) fn is_heading(line: &str) -> bool {
    line.split_once(':').is_some_and(|(start, _)| HEADINGS.contains(&start))
}

/// An error in parsing `.rs.info` text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {kind}")]
#[non_exhaustive]
pub struct InfoError {
    /// The line, from 1.
    pub line: usize,
    /// The kind of error.
    pub kind: InfoErrorKind,
}

/// The kinds of [`InfoError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum InfoErrorKind {
    /// A section has more or fewer entries than its first line says.
    #[error("{section} is {declared}, but {found} entries follow")]
    WrongCount { section: &'static str, declared: usize, found: usize },
    /// A line or a field does not have the expected syntax.
    #[error("expected {expected}, but found {found:?}")]
    Unexpected { expected: &'static str, found: String },
    /// The text ends before a section that every version has.
    #[error("the text ends before {0}")]
    Missing(&'static str),
}

/// A line with its number, and without spaces at its ends.
#[derive(Clone, Copy)]
struct Line<'a>(usize, &'a str);

impl<'a> Line<'a> {
    fn unexpected(self, expected: &'static str) -> InfoError {
        InfoError {
            line: self.0,
            kind: InfoErrorKind::Unexpected { expected, found: self.1.into() },
        }
    }

    /// The text after the colon, if the line starts the section `heading`.
    fn after(self, heading: &str) -> Option<Self> {
        Some(Self(self.0, self.1.strip_prefix(heading)?.strip_prefix(':')?.trim()))
    }

    fn number<T: FromStr>(self) -> Result<T, InfoError> {
        self.1.parse().map_err(|_| self.unexpected("a decimal number"))
    }

    fn name(self) -> Result<String, InfoError> {
        let is_name = !self.1.is_empty() && !self.1.contains(char::is_control);
        if is_name { Ok(self.1.to_owned()) } else { Err(self.unexpected("a name")) }
    }

    /// The fields before and after the first separator. With an empty second field, the separator's
    /// trailing space has been trimmed.
    fn split_pair(self, expected: &'static str) -> Result<[Self; 2], InfoError> {
        let bare = || Some((self.1.strip_suffix(SEPARATOR.trim_end())?, ""));
        let split_pair = self.1.split_once(SEPARATOR).or_else(bare);
        let (first, second) = split_pair.ok_or_else(|| self.unexpected(expected))?;
        Ok([first, second].map(|half| Self(self.0, half.trim())))
    }

    fn kernel(self) -> Result<(Signature, String), InfoError> {
        let [signature, name] = self.split_pair("`signature - name`")?;
        Ok((Signature::from_bits_retain(signature.number()?), name.name()?))
    }

    fn pair(self) -> Result<(String, String), InfoError> {
        let [key, value] = self.split_pair("`key - value`")?;
        Ok((key.name()?, value.1.to_owned()))
    }

    fn reduction(self) -> Result<ReductionInfo, InfoError> {
        let parts: Vec<_> = self.1.split(SEPARATOR).map(|part| Self(self.0, part.trim())).collect();
        let [signature, size, name, initializer, accumulator, combiner, outconverter, halter] =
            parts[..]
        else {
            return Err(self.unexpected("the eight parts of a reduction"));
        };
        let optional = |part: Self| (part.1 != ABSENT).then(|| part.name()).transpose();
        Ok(ReductionInfo {
            name: name.name()?,
            signature: Signature::from_bits_retain(signature.number()?),
            accumulator_size: size.number()?,
            initializer: optional(initializer)?,
            accumulator: accumulator.name()?,
            combiner: optional(combiner)?,
            outconverter: optional(outconverter)?,
            halter: optional(halter)?,
        })
    }
}

struct SectionReader<'a> {
    rest: &'a [Line<'a>],
    /// The number of the line after the last.
    end: usize,
}

impl<'a> SectionReader<'a> {
    /// Consumes the next line if it has this `heading`, and returns the text after the colon.
    fn value(&mut self, heading: &str) -> Option<Line<'a>> {
        let value = self.rest.first()?.after(heading)?;
        self.rest = &self.rest[1..];
        Some(value)
    }

    /// The entries of `section`; empty if the section is absent.
    fn optional<T>(
        &mut self,
        section: &'static str,
        entry: impl Fn(Line<'a>) -> Result<T, InfoError>,
    ) -> Result<Vec<T>, InfoError> {
        let Some(count) = self.value(section) else { return Ok(Vec::new()) };
        let found = self.rest.iter().take_while(|line| !is_heading(line.1)).count();
        let (declared, (entries, rest)) = (count.number()?, self.rest.split_at(found));
        if declared != found {
            let kind = InfoErrorKind::WrongCount { section, declared, found };
            return Err(InfoError { line: count.0, kind });
        }
        self.rest = rest;
        entries.iter().copied().map(entry).collect()
    }

    fn required<T>(
        &mut self,
        section: &'static str,
        entry: impl Fn(Line<'a>) -> Result<T, InfoError>,
    ) -> Result<Vec<T>, InfoError> {
        match self.rest.first() {
            None => Err(InfoError { line: self.end, kind: InfoErrorKind::Missing(section) }),
            Some(line) if line.after(section).is_none() => Err(line.unexpected(section)),
            Some(_) => self.optional(section, entry),
        }
    }
}

/// Four sections are required: variables, functions, kernels, and then reductions or, as in the oldest
/// format, object slots. The others are optional. Line endings, blank lines, a byte-order mark and
/// trailing NULs are ignored.
impl FromStr for ScriptInfo {
    type Err = InfoError;

    fn from_str(text: &str) -> Result<Self, InfoError> {
        let is_padding = |letter: char| letter == '\0' || letter.is_whitespace();
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(is_padding);
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let lines = lines.zip(1..).map(|(line, number)| Line(number, line.trim()));
        let lines: Vec<_> = lines.filter(|line| !line.1.is_empty()).collect();
        let mut reader =
            SectionReader { rest: &lines, end: lines.last().map_or(1, |line| line.0 + 1) };

        let variables = reader.required("exportVarCount", Line::name)?;
        let slot = |line: Line<'_>| match line.number()? {
            slot if slot < variables.len() => Ok(slot),
            _ => Err(line.unexpected("the slot of a variable")),
        };
        let checksum = |line: Line<'_>| {
            u32::from_str_radix(line.1, 16)
                .map_err(|_| line.unexpected("a 32-bit hexadecimal number"))
        };
        let functions = reader.required("exportFuncCount", Line::name)?;
        let kernels = reader.required("exportForEachCount", Line::kernel)?;
        let is_oldest =
            reader.rest.first().is_none_or(|line| line.after("exportReduceCount").is_none());
        let info = Self {
            functions,
            kernels,
            reductions: reader.optional("exportReduceCount", Line::reduction)?,
            object_slots: match is_oldest {
                true => reader.required("objectSlotCount", slot)?,
                false => reader.optional("objectSlotCount", slot)?,
            },
            pragmas: reader.optional("pragmaCount", Line::pair)?,
            is_threadable: match reader.value("isThreadable") {
                None | Some(Line(_, "yes")) => true,
                Some(Line(_, "no")) => false,
                Some(other) => return Err(other.unexpected("`yes` or `no`")),
            },
            build_checksum: reader.value("buildChecksum").map(checksum).transpose()?,
            versions: reader.optional("versionInfo", Line::pair)?,
            variables,
        };
        reader
            .rest
            .first()
            .map_or(Ok(info), |line| Err(line.unexpected("a later section or the end")))
    }
}
